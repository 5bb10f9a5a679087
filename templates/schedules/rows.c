#include "schedules/rows.h"

#define BLOCK_BYTES (256 << 10)

// The last block takes the remainder, so no block is short. The calls are the same at any thread count.
static void run_row_blocks(const uk_operator* base, const uk_buffers* buffers, size_t first, size_t end, void* scratch) {
  const uk_rows_operator* op = (const uk_rows_operator*) base;
  for (size_t task = first; task < end; task++) {
    const size_t row = task * op->block_row_count;
    const uk_rows_arguments block = {buffers->tensors, row, task + 1 == base->plan.task_count ? op->row_count - row : op->block_row_count};
    uk_call_kernel(base, UK_MAIN_KERNEL, &base->plan.choice, &block, scratch);
  }
}

void uk_plan_rows(uk_rows_operator* op, size_t row_count, const int8_t* axes, bool (*accepts_rows)(const uk_operator*, size_t)) {
  uk_plan* plan = &op->base.plan;
  plan->choice = uk_choose_kernel(&op->base, UK_MAIN_KERNEL, &(uk_rows_arguments){NULL, 0, row_count});
  // Each row is assumed to read the whole of a tensor that has no rows.
  double row_bytes = 0;
  for (size_t i = 0; i < op->base.variant->tensor_count; i++) {
    const uk_tensor* tensor = &uk_get_tensors(&op->base)[i];
    double bytes = op->base.variant->element_bytes[i];
    for (int axis = 0; axis < (int) tensor->rank; axis++) bytes *= axis == axes[i] ? 1 : (double) tensor->shape[axis];
    row_bytes += bytes;
  }
  plan->cost = row_bytes * (double) row_count;
  // A power of two keeps each block as aligned as the first, and is a multiple of most tiles.
  size_t block = 4;
  while (block < row_count && (double) block * row_bytes < BLOCK_BYTES) block *= 2;
  const bool can_split = row_count / 2 >= block && accepts_rows(&op->base, block) && accepts_rows(&op->base, block + row_count % block);
  op->row_count = row_count, op->block_row_count = block;
  plan->task_count = can_split ? row_count / block : 1;
  plan->run_tasks = can_split ? run_row_blocks : op->base.variant->run_all_rows;
}
