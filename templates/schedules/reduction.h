// Averages [batch, rows, channels] over its rows.
#ifndef UK_REDUCTION_H
#define UK_REDUCTION_H

#include "schedules/sums.h"
// For the `arguments` of operators.
#include "quantization.h"

typedef struct {
  uk_operator base;
  size_t rows, channels, input_stride, output_stride;
  size_t channel_block_count, row_block_count, block_rows;
  uk_sum_plan sums;
} uk_reduction_operator;

UK_INTERNAL void uk_plan_reduction(uk_reduction_operator* op, const uk_format* format);

#endif
