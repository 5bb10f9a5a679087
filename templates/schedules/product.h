// Multiplies rows by packed panels, for fully connected layers and pointwise convolution. A task is a block
// of rows times a block of panels.
#ifndef UK_PRODUCT_H
#define UK_PRODUCT_H

#include "schedules/panels.h"

typedef struct {
  size_t rows, columns, depth;
  const void* a;
  size_t a_stride;
  const void* packed;
  void* c;
  size_t c_stride;
  size_t has_residual;
  const void* residual;
  size_t residual_stride, next_weight_bytes;
  size_t row_tile, column_tile, depth_tile, a_offset;  // Published by the chosen kernel.
} uk_gemm_arguments;

typedef struct {
  uk_kernel_role role;
  uk_isas isa;
  uk_panel_layout layout;
  // The kernel for any number of rows, for which the weights are packed.
  uk_kernel_choice packing_choice, remainder_choice;
  size_t packing_row_tile, panel_bytes, panel_count;
  size_t rows, input_stride, output_stride, residual_stride, block_rows, row_block_count, block_panels;
  size_t tiled_rows;  // The rows after these fill no tile, and go to `remainder_choice`.
} uk_product;

// Chooses the layout of the weights. Returns their packed bytes, or 0 if the role has no kernel for this CPU.
UK_INTERNAL size_t uk_init_product(uk_operator* op, uk_product* product, uk_kernel_role role, size_t columns, size_t depth, size_t weight_bytes);
// Sets the plan's choice, task_count and cost. A row is all but the last axis of the tensors: input, output
// and, if the operator has one, residual.
UK_INTERNAL void uk_plan_product(uk_operator* op, uk_product* product);
UK_INTERNAL void uk_run_product(const uk_operator* op, const uk_product* product, const void* packed, const uk_buffers* buffers,
                                size_t first_task, size_t end_task, void* scratch);

#endif
