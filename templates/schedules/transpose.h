// Copies a tensor into another of the same shape and other strides.
#ifndef UK_TRANSPOSE_H
#define UK_TRANSPOSE_H

#include "schedules/loops.h"

typedef struct {
  uk_operator base;
  uk_loop_nest nest;  // It ends with the row blocks and the column blocks.
  uk_loop rows, columns;
  size_t block_rows, block_columns;
} uk_transpose_operator;

// False if the shapes do not fit.
UK_INTERNAL bool uk_plan_transpose(uk_transpose_operator* op);

#endif
