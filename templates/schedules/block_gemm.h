// Quantizes [batch, depth] and multiplies it by packed block-quantized weights. A task is a block of rows times a
// block of columns. Consecutive tasks share their rows, which a worker quantizes once into its scratch.
#ifndef UK_BLOCK_GEMM_H
#define UK_BLOCK_GEMM_H

#include "runtime/operator.h"

enum { UK_QUANTIZE_KERNEL = UK_FIRST_OWN_ROLE };

typedef struct {
  size_t rows, columns, block_count, scale_bytes;
  const void *a, *packed;
  size_t has_residual;
  const void* residual;
  size_t residual_stride;
  void* c;
  size_t c_stride;
  size_t row_tile, column_tile, depth_tile, a_bytes, value_offset, value_bits;  // Published by the chosen kernel.
} uk_block_gemm_arguments;

typedef struct {
  size_t columns, depth;
  const void *weights, *scales;
  size_t scale_bytes;
  const void* bias;
  size_t panel, group, weight_offset;
  void* destination;
} uk_block_pack_arguments;

typedef struct {
  size_t rows, depth;
  const void* input;
  size_t input_stride, value_bytes, weight_offset;
  void* output;
} uk_block_quantize_arguments;

typedef struct {
  uk_operator base;
  // The kernel for any number of rows, and its arguments. The weights are packed for it.
  uk_kernel_choice packing_choice, remainder_choice, quantize_choice;
  uk_block_gemm_arguments packing;
  size_t depth, column_bytes, quantized_row_bytes, rows, block_rows, block_columns, column_block_count;
  size_t tiled_rows;  // The rows after these fill no tile, and go to `remainder_choice`.
} uk_block_gemm_operator;

UK_INTERNAL uk_status uk_create_block_gemm_constants(uk_block_gemm_operator* op, size_t columns, size_t depth, size_t block_count,
                                                     const void* weights, const void* scales, const void* bias);
UK_INTERNAL void uk_plan_block_gemm(uk_block_gemm_operator* op, size_t max_threads);

#endif
