// The loop nest over tensors of any rank and strides, and block copies between such tensors.
#ifndef UK_LOOPS_H
#define UK_LOOPS_H

#include "runtime/operator.h"

// The tensors' axes, and one for the blocks of each of a kernel's two sizes.
#define UK_MAX_LOOPS (UK_MAX_RANK + 2)

typedef struct {
  size_t size, strides[UK_MAX_TENSORS];  // In bytes. A stride is 0 where its tensor is broadcast.
} uk_loop;

typedef struct {
  size_t tensor_count, count;
  uk_loop loops[UK_MAX_LOOPS];  // The outermost first.
} uk_loop_nest;

// A loop for each broadcast axis, without each tensor's last `inner_rank` axes. False if sizes
// conflict, or if a tensor in the bit mask `whole_tensors` would be broadcast.
UK_INTERNAL bool uk_broadcast_tensors(const uk_operator* op, size_t inner_rank, uint32_t whole_tensors, uk_loop_nest* nest);
// Drops loops of one iteration, sorts the others by the strides of `tensor`, and merges those that it can.
UK_INTERNAL void uk_simplify_loops(uk_loop_nest* nest, size_t tensor);
// With no loop at `index`, it returns a loop of one iteration.
UK_INTERNAL uk_loop uk_remove_loop(uk_loop_nest* nest, size_t index);
// Adds an innermost loop over `loop` in steps of `block_size`.
UK_INTERNAL void uk_append_block_loop(uk_loop_nest* nest, const uk_loop* loop, size_t block_size);
UK_INTERNAL size_t uk_count_iterations(const uk_loop_nest* nest);

typedef struct {
  size_t indices[UK_MAX_LOOPS], offsets[UK_MAX_TENSORS];
} uk_loop_iterator;

static inline void uk_start_iterator(const uk_loop_nest* nest, size_t iteration, uk_loop_iterator* iterator) {
  // Volatile, or gcc would start a string instruction for a few words.
  for (size_t i = 0; i < nest->tensor_count; i++) *(volatile size_t*) &iterator->offsets[i] = 0;
  for (size_t depth = nest->count; depth-- > 0;) {
    iterator->indices[depth] = 0;
    if (iteration == 0) continue;
    const uk_loop* loop = &nest->loops[depth];
    iterator->indices[depth] = iteration % loop->size, iteration /= loop->size;
    for (size_t i = 0; i < nest->tensor_count; i++) iterator->offsets[i] += iterator->indices[depth] * loop->strides[i];
  }
}

static inline void uk_advance_iterator(const uk_loop_nest* nest, uk_loop_iterator* iterator) {
  for (size_t depth = nest->count; depth-- > 0;) {
    const uk_loop* loop = &nest->loops[depth];
    if (loop->size == 1) continue;
    const bool wraps = ++iterator->indices[depth] == loop->size;
    const size_t step = wraps ? 1 - loop->size : 1;
    for (size_t i = 0; i < nest->tensor_count; i++) iterator->offsets[i] += step * loop->strides[i];
    if (!wraps) return;
    iterator->indices[depth] = 0;
  }
}

typedef struct {
  char* data;
  size_t row_stride, column_stride;  // In bytes.
} uk_matrix;

typedef struct {
  size_t rows, columns;
  const void* input;
  size_t input_stride;
  void* output;
  size_t output_stride;
} uk_transpose_arguments;

// Chooses the kernel of `role` that transposes blocks of any size.
UK_INTERNAL uk_kernel_choice uk_choose_transpose(uk_operator* op, uk_kernel_role role, size_t rows, size_t columns);
// Copies elements of any size. `transpose`, the choice for `role`, may be null.
UK_INTERNAL void uk_copy_matrix(const uk_operator* op, uk_kernel_role role, const uk_kernel_choice* transpose, size_t rows, size_t columns,
                                size_t element_bytes, uk_matrix source, uk_matrix destination);

#endif
