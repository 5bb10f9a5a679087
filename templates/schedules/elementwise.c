#include "schedules/elementwise.h"

#define BLOCK_ELEMENTS 16384
// Staged blocks stay in the L1 cache.
#define STAGED_BLOCK_ELEMENTS 2048
// With this many rows, a block uses whole cache lines of a transposed tensor. Kernels also take short rows in such groups.
#define ROW_GROUP 16
// Shorter rows lose more to the kernel's remainder than it costs to repeat a broadcast row.
#define MIN_UNFLATTENED_COLUMNS 128
// A reduction over rows reads runs of this many columns, which the prefetcher can follow.
#define MIN_STRIP_COLUMNS 1024

static bool has_bit(uint32_t mask, size_t index) { return mask >> index & 1; }

static void copy_staged_block(const uk_elementwise_operator* op, size_t tensor, size_t rows, size_t columns, char* data, char* scratch) {
  const size_t element_bytes = op->base.variant->element_bytes[tensor], row_stride = op->kernel_strides[tensor];
  const uk_matrix outer = {data, op->rows.strides[tensor], op->columns.strides[tensor]}, inner = {scratch, row_stride, element_bytes};
  const bool is_output = has_bit(op->base.variant->output_tensors, tensor);
  uk_copy_matrix(&op->base, 0, NULL, row_stride == 0 ? 1 : rows, columns, element_bytes, is_output ? inner : outer, is_output ? outer : inner);
}

static void run_blocks(const uk_operator* base, const uk_buffers* buffers, size_t first, size_t end, void* scratch) {
  const uk_elementwise_operator* op = (const uk_elementwise_operator*) base;
  const uk_variant* variant = base->variant;
  uk_elementwise_arguments block;
  uk_loop_iterator iterator;
  char* sources[UK_MAX_TENSORS];
  size_t previous_rows = 0, previous_columns = 0;
  uk_start_iterator(&op->nest, first, &iterator);
  for (size_t task = first;; uk_advance_iterator(&op->nest, &iterator)) {
    const size_t remaining_rows = op->rows.size - iterator.indices[op->nest.count - 2] * op->block_rows;
    const size_t remaining_columns = op->columns.size - iterator.indices[op->nest.count - 1] * op->block_columns;
    const size_t rows = smaller(remaining_rows, op->block_rows), columns = smaller(remaining_columns, op->block_columns);
    for (size_t i = 0; i < variant->tensor_count; i++) {
      char* data = buffers->tensors[i] ? (char*) buffers->tensors[i] + iterator.offsets[i] : (char*) &variant->default_values[i];
      block.tensors[i] = data, block.strides[i] = op->kernel_strides[i];
      if (!has_bit(op->staged_tensors, i)) continue;
      block.tensors[i] = (char*) scratch + op->scratch_offsets[i];
      // A broadcast block is often still in scratch.
      const bool is_current = rows <= previous_rows && columns <= previous_columns && sources[i] == data;
      if (!is_current && !has_bit(variant->output_tensors, i)) copy_staged_block(op, i, rows, columns, data, block.tensors[i]);
      sources[i] = data;
    }
    block.rows = op->is_flattened ? 1 : rows, block.columns = op->is_flattened ? rows * columns : columns;
    uk_call_kernel(base, op->role, &op->choices[rows == remaining_rows][columns == remaining_columns], &block, scratch);
    for (uint32_t outputs = op->staged_tensors & variant->output_tensors; outputs != 0; outputs &= outputs - 1) {
      const size_t i = (size_t) __builtin_ctz(outputs);
      copy_staged_block(op, i, rows, columns, sources[i], block.tensors[i]);
    }
    previous_rows = rows, previous_columns = columns;
    if (++task == end) return;
  }
}

// Takes the kernel's rows and columns out of the loop nest. The role depends on the shape alone, and so do the bits.
static bool select_loops(uk_elementwise_operator* op, size_t axis) {
  const uk_variant* variant = op->base.variant;
  const uk_tensor* tensors = uk_get_tensors(&op->base);
  uk_loop_nest* nest = &op->nest;
  const uint32_t whole_outputs = variant->output_tensors & ~variant->reduced_tensors;
  if (!uk_broadcast_tensors(&op->base, 0, whole_outputs, nest)) return false;
  const size_t rank = nest->count, index = axis == UK_LAST_AXIS ? rank - 1 : axis;
  if (axis < UK_LAST_AXIS && axis >= rank) return false;
  for (size_t i = 0; i < variant->tensor_count; i++) {
    if (!has_bit(variant->reduced_tensors, i)) continue;
    if (tensors[i].rank != rank) return false;
    for (size_t depth = 0; depth < rank; depth++) {
      if (tensors[i].shape[depth] != (depth == index ? 1 : nest->loops[depth].size)) return false;
    }
  }
  op->role = UK_MAIN_KERNEL;
  for (size_t depth = 0; depth < rank; depth++) {
    if (depth > index && nest->loops[depth].size > 1 && variant->kernels[UK_COLUMNS_KERNEL].choose) op->role = UK_COLUMNS_KERNEL;
  }
  const uk_loop whole = uk_remove_loop(nest, index);
  uk_simplify_loops(nest, whole_outputs ? (size_t) __builtin_ctz(whole_outputs) : 0);
  const uk_loop inner = uk_remove_loop(nest, nest->count - 1);
  if (axis == UK_NO_AXIS) op->columns = inner, op->rows = uk_remove_loop(nest, nest->count - 1);
  else if (op->role == UK_MAIN_KERNEL) op->columns = whole, op->rows = inner;
  else op->columns = inner, op->rows = whole;
  return true;
}

static void select_staged_tensors(uk_elementwise_operator* op, bool is_rowwise) {
  const uk_variant* variant = op->base.variant;
  const uint32_t single_values = variant->scalar_tensors | (op->role == UK_MAIN_KERNEL ? variant->reduced_tensors : 0);
  uint32_t broadcast_rows = 0;
  op->staged_tensors = 0;
  op->is_flattened = !is_rowwise && op->columns.size < MIN_UNFLATTENED_COLUMNS && op->rows.size >= 4 * ROW_GROUP;
  for (size_t i = 0; i < variant->tensor_count; i++) {
    if (has_bit(single_values, i)) continue;
    if (op->columns.size > 1 && op->columns.strides[i] != variant->element_bytes[i]) op->staged_tensors |= 1u << i;
    else if (op->rows.strides[i] == 0) broadcast_rows |= 1u << i;
    else if (op->rows.strides[i] != op->columns.size * variant->element_bytes[i]) op->is_flattened = false;
  }
  if (op->is_flattened) op->staged_tensors |= broadcast_rows;
}

static void select_block_size(uk_elementwise_operator* op, bool is_rowwise) {
  bool stages_each_row = op->is_flattened, gathers = false;
  for (size_t i = 0; i < op->base.variant->tensor_count; i++) {
    if (!has_bit(op->staged_tensors, i) || op->rows.strides[i] == 0) continue;
    stages_each_row = true, gathers |= op->columns.strides[i] > op->rows.strides[i];
  }
  const size_t element_count = stages_each_row ? STAGED_BLOCK_ELEMENTS : BLOCK_ELEMENTS;
  if (op->role == UK_COLUMNS_KERNEL) {
    op->block_rows = op->rows.size;
    op->block_columns = round_up(larger(op->staged_tensors ? 1 : MIN_STRIP_COLUMNS, element_count / op->rows.size), 4 * ROW_GROUP);
  } else {
    const size_t max_columns = gathers ? STAGED_BLOCK_ELEMENTS / ROW_GROUP : op->staged_tensors ? STAGED_BLOCK_ELEMENTS / 2 : BLOCK_ELEMENTS;
    op->block_columns = is_rowwise || op->is_flattened ? op->columns.size : smaller(op->columns.size, max_columns);
    const size_t rows = larger(1, element_count / op->block_columns);
    op->block_rows = rows > ROW_GROUP ? rows - rows % ROW_GROUP : rows;
  }
  op->block_rows = smaller(op->block_rows, op->rows.size), op->block_columns = smaller(op->block_columns, op->columns.size);
}

// Scratch starts with the kernel's own. The largest block is chosen last, since choosing also lays out that scratch.
static void choose_kernels(uk_elementwise_operator* op) {
  uk_plan* plan = &op->base.plan;
  uk_elementwise_arguments block = {0};
  uk_copy_bytes(block.strides, op->kernel_strides, sizeof(block.strides));
  size_t scratch_bytes = 0;
  bool has_kernels = true;
  for (size_t edges = 4; edges-- > 0;) {
    const size_t rows = edges / 2 ? (op->rows.size - 1) % op->block_rows + 1 : op->block_rows;
    const size_t columns = edges % 2 ? (op->columns.size - 1) % op->block_columns + 1 : op->block_columns;
    block.rows = op->is_flattened ? 1 : rows, block.columns = op->is_flattened ? rows * columns : columns;
    plan->choice = op->choices[edges / 2][edges % 2] = uk_choose_kernel(&op->base, op->role, &block);
    scratch_bytes = larger(scratch_bytes, plan->choice.scratch_bytes), has_kernels &= plan->choice.kernel != NULL;
  }
  plan->choice.scratch_bytes = scratch_bytes;
  if (!has_kernels) plan->choice.kernel = NULL;
}

bool uk_plan_elementwise(uk_elementwise_operator* op, size_t axis) {
  const uk_variant* variant = op->base.variant;
  uk_plan* plan = &op->base.plan;
  if (!select_loops(op, axis)) return false;
  select_staged_tensors(op, axis != UK_NO_AXIS);
  select_block_size(op, axis != UK_NO_AXIS);
  for (size_t i = 0; i < variant->tensor_count; i++) {
    const bool has_one_row = !op->is_flattened && op->rows.strides[i] == 0;
    const size_t staged_stride = has_one_row ? 0 : op->block_columns * variant->element_bytes[i];
    op->kernel_strides[i] = has_bit(op->staged_tensors, i) ? staged_stride : op->rows.strides[i];
    if (op->rows.strides[i] != 0 || op->columns.strides[i] != 0) plan->cost += variant->element_bytes[i];
  }
  choose_kernels(op);
  size_t scratch_bytes = plan->choice.scratch_bytes;
  for (size_t i = 0; i < variant->tensor_count; i++) {
    if (!has_bit(op->staged_tensors, i)) continue;
    op->scratch_offsets[i] = round_up(scratch_bytes, UK_ALIGNMENT);
    scratch_bytes = uk_add_sizes(op->scratch_offsets[i], (op->kernel_strides[i] ? op->block_rows : 1) * op->block_columns * variant->element_bytes[i]);
  }
  plan->choice.scratch_bytes = scratch_bytes;
  plan->cost *= (double) uk_count_iterations(&op->nest) * (double) op->rows.size * (double) op->columns.size;
  uk_append_block_loop(&op->nest, &op->rows, op->block_rows);
  uk_append_block_loop(&op->nest, &op->columns, op->block_columns);
  plan->task_count = uk_count_iterations(&op->nest);
  plan->run_tasks = run_blocks;
  return true;
}
