// Splits one size of a family into blocks of independent rows. Each task is one kernel call.
#ifndef UK_ROWS_H
#define UK_ROWS_H

#include "runtime/operator.h"

typedef struct {
  void* const* tensors;
  size_t first_row, row_count;
} uk_rows_arguments;

typedef struct {
  uk_operator base;
  size_t row_count, block_row_count;
} uk_rows_operator;

// `axes` has the axis of the rows in each tensor, or -1. `accepts_rows` tells whether the chosen
// kernel's requirements hold for a block.
UK_INTERNAL void uk_plan_rows(uk_rows_operator* op, size_t row_count, const int8_t* axes,
                              bool (*accepts_rows)(const uk_operator*, size_t row_count));

#endif
