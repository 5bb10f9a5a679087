// Averages of any number of elements: kernels sum blocks of rows, and doubles accumulate those sums.
// A double holds any sum of bytes exactly.
#ifndef UK_SUMS_H
#define UK_SUMS_H

#include "runtime/operator.h"

// The maximum channel count of one kernel call.
#define UK_CHANNEL_BLOCK 2048

typedef struct {
  size_t rows, channels;
  const void* input;
  size_t input_stride;
  void* output;
  size_t skips_gaps;  // Published by the chosen kernel.
} uk_reduction_arguments;

typedef struct {
  size_t count;
  const void* input;
  void* output;
} uk_narrow_arguments;

typedef struct {
  uk_format format;
  uk_kernel_choice sum, narrow;  // `sum.scratch_bytes` covers all that uk_add_rows needs.
  size_t max_row_count;
  bool packs, skips_gaps;  // The two ways to fill a vector from narrow pixels with gaps.
} uk_sum_plan;

// For up to `rows` rows of up to `channels` channels, `stride` bytes apart.
UK_INTERNAL uk_sum_plan uk_plan_sums(uk_operator* op, const uk_format* format, size_t rows, size_t channels, size_t stride);

// Adds each channel's sum over the rows to `totals`.
UK_INTERNAL void uk_add_rows(const uk_operator* op, const uk_sum_plan* plan, size_t rows, size_t channels, const char* input,
                             size_t stride, double* totals, void* scratch);

// Writes the averages of `totals`, which each sum `tap_count` stored values.
UK_INTERNAL void uk_write_averages(const uk_operator* op, const uk_sum_plan* plan, size_t channels, const double* totals,
                                   double tap_count, double divisor, char* output);

#endif
