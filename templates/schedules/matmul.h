// Multiplies [..., rows, depth] by [..., depth, columns], of any strides. A task is a block of rows
// times a block of columns. Few rows read those columns in place. For many, they are packed into scratch.
#ifndef UK_MATMUL_H
#define UK_MATMUL_H

#include "schedules/loops.h"

enum { UK_PACKED_KERNEL = UK_FIRST_OWN_ROLE, UK_TRANSPOSED_KERNEL, UK_TRANSPOSE_KERNEL };

typedef struct {
  size_t rows, columns, depth;
  const void* a;
  size_t a_stride;
  const void *b, *packed;
  size_t b_stride;
  void* c;
  size_t c_stride;
  bool accumulates;
  size_t row_tile, column_tile;  // Published by the chosen kernel.
} uk_matmul_arguments;

typedef struct {
  uk_operator base;
  uk_loop_nest nest;  // It ends with the column blocks and the row blocks.
  uk_loop rows, columns, depth;
  size_t left, right;  // The operands' tensors. They are swapped to compute the transposed product.
  uk_kernel_role role;
  size_t block_rows, block_columns, block_depth, row_tile, column_tile, panel_bytes;
  size_t staged_left_offset, staged_output_offset;  // In scratch; 0 if the kernel can address the tensor.
  uk_kernel_choice remainder_choice, transpose_choice;  // The first is for the rows that fill no tile.
} uk_matmul_operator;

// False if the shapes do not fit.
UK_INTERNAL bool uk_plan_matmul(uk_matmul_operator* op);

#endif
