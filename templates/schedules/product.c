#include "schedules/product.h"

#define ROW_TILES_PER_BLOCK 8
// Kernels for few rows hide latency across this many panels.
#define PANEL_GROUP 4

static inline void multiply_block(const uk_operator* op, const uk_product* product, const uk_kernel_choice* choice, const char* packed,
                                  const uk_buffers* buffers, size_t row, size_t end_row, size_t panel, size_t end_panel, size_t next_panels, void* scratch) {
  const uk_panel_layout* layout = &product->layout;
  const size_t column = panel * layout->column_tile, offset = column * op->variant->element_bytes[1];
  const char* residual = op->variant->tensor_count > 2 ? buffers->tensors[2] : NULL;
  char* output = (char*) buffers->tensors[1] + row * product->output_stride + offset;
  const uk_gemm_arguments block = {
      end_row - row, smaller(end_panel * layout->column_tile, layout->columns) - column, layout->depth,
      (char*) buffers->tensors[0] + row * product->input_stride, product->input_stride, packed + panel * product->panel_bytes,
      output, product->output_stride, residual != NULL, residual ? residual + row * product->residual_stride + offset : output,
      residual ? product->residual_stride : product->output_stride, .next_weight_bytes = next_panels * product->panel_bytes};
  uk_call_kernel(op, product->role, choice, &block, scratch);
}

void uk_run_product(const uk_operator* op, const uk_product* product, const void* packed, const uk_buffers* buffers, size_t task,
                    size_t end_task, void* scratch) {
  while (task < end_task) {
    const size_t panel = task / product->row_block_count * product->block_panels, end_panel = panel + product->block_panels;
    // Consecutive tasks on the same panels are one kernel call.
    const size_t row_block = task % product->row_block_count, block_count = smaller(product->row_block_count - row_block, end_task - task);
    const size_t end_row = smaller((row_block + block_count) * product->block_rows, product->tiled_rows);
    const size_t next_panels = end_row == product->tiled_rows && end_panel < product->panel_count ? smaller(product->block_panels, product->panel_count - end_panel) : 0;
    multiply_block(op, product, &op->plan.choice, packed, buffers, row_block * product->block_rows, end_row, panel, end_panel, next_panels, scratch);
    // The task that completes a group of panels multiplies the remaining rows by it, while it is in the cache.
    const bool ends_group = end_panel % PANEL_GROUP == 0 || end_panel >= product->panel_count;
    if (end_row == product->tiled_rows && end_row < product->rows && ends_group) {
      multiply_block(op, product, &product->remainder_choice, packed, buffers, end_row, product->rows, panel - panel % PANEL_GROUP, end_panel, 0, scratch);
    }
    task += block_count;
  }
}

static uk_kernel_choice choose_on_isas(uk_operator* op, uk_kernel_role role, uk_isas isas, uk_gemm_arguments* arguments) {
  const uk_isas usable_isas = op->isas;
  op->isas = isas;
  const uk_kernel_choice choice = uk_choose_kernel(op, role, arguments);
  op->isas = usable_isas;
  return choice;
}

size_t uk_init_product(uk_operator* op, uk_product* product, uk_kernel_role role, size_t columns, size_t depth, size_t weight_bytes) {
  const size_t element_bytes = op->variant->element_bytes[0], output_stride = columns * element_bytes;
  uk_gemm_arguments call = {INT32_MAX, columns, depth, .a_stride = depth * element_bytes, .c_stride = output_stride, .residual_stride = output_stride};
  const uk_kernel_choice choice = uk_choose_kernel(op, role, &call);
  if (choice.kernel == NULL) return 0;
  *product = (uk_product){role, 1, {columns, depth, weight_bytes, call.column_tile, call.depth_tile, call.a_offset}, choice, .packing_row_tile = call.row_tile};
  // Fused and unfused multiply-add round differently, so every row count keeps to this kernel's ISA.
  // Only usable ISAs are tried, since choosing for a sizeless one reads its vector length.
  while (choose_on_isas(op, role, product->isa & op->isas, &call).kernel != choice.kernel) product->isa <<= 1;
  product->panel_bytes = uk_count_panel_bytes(&product->layout), product->panel_count = uk_count_panels(&product->layout);
  return product->panel_count * product->panel_bytes;
}

// The best kernel for `rows` rows that reads the existing packing. Returns its row tile.
static size_t choose_gemm_kernel(uk_operator* op, const uk_product* product, size_t rows, uk_kernel_choice* choice) {
  const uk_panel_layout* layout = &product->layout;
  uk_gemm_arguments call = {rows, layout->columns, layout->depth, .a_stride = product->input_stride, .c_stride = product->output_stride,
                            .residual_stride = product->residual_stride};
  *choice = choose_on_isas(op, product->role, product->isa, &call);
  const bool has_same_layout = call.column_tile == layout->column_tile && call.depth_tile == layout->depth_tile && call.a_offset == layout->a_offset;
  if (choice->kernel != NULL && has_same_layout) return call.row_tile;
  *choice = product->packing_choice;
  return product->packing_row_tile;
}

void uk_plan_product(uk_operator* op, uk_product* product) {
  const uk_tensor *input = uk_get_tensors(op), *output = input + 1, *residual = op->variant->tensor_count > 2 ? input + 2 : output;
  const size_t row_axis = input->rank - 2;
  uk_plan* plan = &op->plan;
  product->rows = 1;
  for (size_t axis = 0; axis <= row_axis; axis++) product->rows *= input->shape[axis];
  product->input_stride = input->strides[row_axis], product->output_stride = output->strides[row_axis], product->residual_stride = residual->strides[row_axis];
  const size_t rows = product->rows, row_tile = choose_gemm_kernel(op, product, rows, &plan->choice);
  product->tiled_rows = rows < row_tile ? rows : rows - rows % row_tile;
  choose_gemm_kernel(op, product, larger(1, rows - product->tiled_rows), &product->remainder_choice);
  plan->choice.scratch_bytes = larger(plan->choice.scratch_bytes, product->remainder_choice.scratch_bytes);

  const size_t panel_count = product->panel_count;
  // A block is a multiple or a divisor of PANEL_GROUP.
  const size_t max_panels = larger(rows < product->packing_row_tile ? PANEL_GROUP : 1, UK_WEIGHT_BLOCK_BYTES / product->panel_bytes);
  const size_t block_count = divide_up(panel_count, max_panels < PANEL_GROUP ? 1 : max_panels - max_panels % PANEL_GROUP);
  product->block_panels = max_panels < PANEL_GROUP ? smaller(max_panels, 2) : round_up(divide_up(panel_count, block_count), PANEL_GROUP);
  product->block_rows = ROW_TILES_PER_BLOCK * row_tile, product->row_block_count = divide_up(product->tiled_rows, product->block_rows);
  plan->task_count = divide_up(panel_count, product->block_panels) * product->row_block_count;
  // Two rows take about as long as reading the weights.
  plan->cost = (double) (product->layout.columns * product->layout.depth * op->variant->element_bytes[0]) * ((double) rows + 1) / 2;
}
