// Broadcasts tensors of any layout, and calls a kernel on blocks of rows and columns. A tensor whose
// columns are not dense is staged: each block of it is copied through scratch.
#ifndef UK_ELEMENTWISE_H
#define UK_ELEMENTWISE_H

#include "schedules/loops.h"

// This kernel reduces over the rows, where the main one reduces over the columns.
enum { UK_COLUMNS_KERNEL = UK_FIRST_OWN_ROLE };

// Values of `axis` for an operator that has no such size.
#define UK_NO_AXIS SIZE_MAX
#define UK_LAST_AXIS (SIZE_MAX - 1)

typedef struct {
  size_t rows, columns;
  void* tensors[UK_MAX_TENSORS];
  size_t strides[UK_MAX_TENSORS];
} uk_elementwise_arguments;

typedef struct {
  uk_operator base;
  uk_loop_nest nest;  // It ends with the row blocks and the column blocks.
  uk_loop rows, columns;
  size_t block_rows, block_columns;
  bool is_flattened;  // The kernel gets each block as one row.
  uk_kernel_role role;
  uk_kernel_choice choices[2][2];  // By whether the block is the last of the rows, and of the columns.
  uint32_t staged_tensors;
  size_t kernel_strides[UK_MAX_TENSORS], scratch_offsets[UK_MAX_TENSORS];
} uk_elementwise_operator;

// Each kernel call gets the whole of `axis`. False if the shapes do not fit.
UK_INTERNAL bool uk_plan_elementwise(uk_elementwise_operator* op, size_t axis);

#endif
