#include "schedules/transpose.h"

enum { INPUT, OUTPUT };

// A block of the input and of the output stay in the L2 cache together.
#define BLOCK_BYTES (64 << 10)
// A block has runs of at least this many bytes in both tensors, if they do.
#define MIN_RUN_BYTES 512

static void copy_blocks(const uk_operator* base, const uk_buffers* buffers, size_t first, size_t end, void* scratch) {
  const uk_transpose_operator* op = (const uk_transpose_operator*) base;
  uk_loop_iterator iterator;
  (void) scratch;
  uk_start_iterator(&op->nest, first, &iterator);
  for (size_t task = first; task < end; task++, uk_advance_iterator(&op->nest, &iterator)) {
    const size_t rows = smaller(op->rows.size - iterator.indices[op->nest.count - 2] * op->block_rows, op->block_rows);
    const size_t columns = smaller(op->columns.size - iterator.indices[op->nest.count - 1] * op->block_columns, op->block_columns);
    uk_copy_matrix(base, UK_MAIN_KERNEL, &base->plan.choice, rows, columns, base->variant->element_bytes[INPUT],
                   (uk_matrix){(char*) buffers->tensors[INPUT] + iterator.offsets[INPUT], op->rows.strides[INPUT], op->columns.strides[INPUT]},
                   (uk_matrix){(char*) buffers->tensors[OUTPUT] + iterator.offsets[OUTPUT], op->rows.strides[OUTPUT], op->columns.strides[OUTPUT]});
  }
}

bool uk_plan_transpose(uk_transpose_operator* op) {
  uk_plan* plan = &op->base.plan;
  uk_loop_nest* nest = &op->nest;
  const size_t element_bytes = op->base.variant->element_bytes[INPUT];
  if (!uk_broadcast_tensors(&op->base, 0, 1 << OUTPUT, nest)) return false;
  uk_simplify_loops(nest, OUTPUT);
  plan->cost = 2 * (double) element_bytes * (double) uk_count_iterations(nest);
  // The columns are the output's innermost axis, and the rows are the input's, if that is another.
  op->columns = uk_remove_loop(nest, nest->count - 1);
  const bool copies_rows = op->columns.strides[INPUT] == element_bytes;
  size_t row_depth = nest->count - 1;
  for (size_t depth = 0; !copies_rows && depth < nest->count; depth++) {
    if (nest->loops[depth].strides[INPUT] == element_bytes) row_depth = depth;
  }
  op->rows = uk_remove_loop(nest, row_depth);
  const size_t element_count = BLOCK_BYTES / element_bytes, min_run = MIN_RUN_BYTES / element_bytes;
  const size_t max_columns = copies_rows ? element_count : round_up(element_count / smaller(op->rows.size, min_run), min_run);
  op->block_columns = smaller(op->columns.size, max_columns);
  op->block_rows = smaller(op->rows.size, round_up(divide_up(element_count, op->block_columns), copies_rows ? 1 : min_run));
  uk_append_block_loop(nest, &op->rows, op->block_rows);
  uk_append_block_loop(nest, &op->columns, op->block_columns);
  plan->choice = uk_choose_transpose(&op->base, UK_MAIN_KERNEL, op->block_columns, op->block_rows);
  plan->task_count = uk_count_iterations(nest);
  plan->run_tasks = copy_blocks;
  return true;
}
