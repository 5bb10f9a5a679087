#include "schedules/loops.h"

bool uk_broadcast_tensors(const uk_operator* op, size_t inner_rank, uint32_t whole_tensors, uk_loop_nest* nest) {
  const uk_tensor* tensors = uk_get_tensors(op);
  size_t rank = inner_rank, element_count = 1;
  nest->tensor_count = op->variant->tensor_count;
  for (size_t i = 0; i < nest->tensor_count; i++) {
    if (tensors[i].rank < inner_rank) return false;
    rank = larger(rank, tensors[i].rank);
  }
  nest->count = rank - inner_rank;
  for (size_t depth = 0; depth < nest->count; depth++) {
    uk_loop* loop = &nest->loops[depth];
    size_t sizes[UK_MAX_TENSORS];
    loop->size = 1;
    for (size_t i = 0; i < nest->tensor_count; i++) {
      const size_t axis = depth + tensors[i].rank - rank;
      sizes[i] = depth + tensors[i].rank < rank ? 1 : tensors[i].shape[axis];
      loop->strides[i] = sizes[i] == 1 ? 0 : tensors[i].strides[axis];
      loop->size = larger(loop->size, sizes[i]);
    }
    for (size_t i = 0; i < nest->tensor_count; i++) {
      if (sizes[i] != loop->size && (sizes[i] != 1 || whole_tensors >> i & 1)) return false;
    }
    if (uk_multiply_overflows(element_count, loop->size, &element_count) || element_count > PTRDIFF_MAX / sizeof(uint64_t)) return false;
  }
  return true;
}

uk_loop uk_remove_loop(uk_loop_nest* nest, size_t index) {
  if (index >= nest->count) return (uk_loop){.size = 1};
  const uk_loop removed = nest->loops[index];
  for (nest->count--; index < nest->count; index++) nest->loops[index] = nest->loops[index + 1];
  return removed;
}

void uk_simplify_loops(uk_loop_nest* nest, size_t tensor) {
  uk_loop* loops = nest->loops;
  for (size_t depth = nest->count; depth-- > 0;) {
    if (loops[depth].size == 1) uk_remove_loop(nest, depth);
  }
  for (size_t sorted_count = 1; sorted_count < nest->count; sorted_count++) {
    for (size_t depth = sorted_count; depth > 0 && loops[depth - 1].strides[tensor] < loops[depth].strides[tensor]; depth--) {
      const uk_loop inner = loops[depth - 1];
      loops[depth - 1] = loops[depth], loops[depth] = inner;
    }
  }
  for (size_t depth = nest->count; depth-- > 1;) {
    bool can_merge = true;
    for (size_t i = 0; i < nest->tensor_count; i++) can_merge &= loops[depth - 1].strides[i] == loops[depth].strides[i] * loops[depth].size;
    if (can_merge) {
      loops[depth].size *= loops[depth - 1].size;
      uk_remove_loop(nest, depth - 1);
    }
  }
}

void uk_append_block_loop(uk_loop_nest* nest, const uk_loop* loop, size_t block_size) {
  uk_loop* blocks = &nest->loops[nest->count++];
  blocks->size = divide_up(loop->size, block_size);
  for (size_t i = 0; i < nest->tensor_count; i++) blocks->strides[i] = loop->strides[i] * block_size;
}

size_t uk_count_iterations(const uk_loop_nest* nest) {
  size_t count = 1;
  for (size_t depth = 0; depth < nest->count; depth++) count *= nest->loops[depth].size;
  return count;
}

uk_kernel_choice uk_choose_transpose(uk_operator* op, uk_kernel_role role, size_t rows, size_t columns) {
  const size_t element_bytes = op->variant->element_bytes[0];
  return uk_choose_kernel(op, role, &(uk_transpose_arguments){rows, columns, NULL, columns * element_bytes, NULL, rows * element_bytes});
}

// With a constant `bytes`, each copy is one move.
UK_ALWAYS_INLINE void copy_elements(size_t rows, size_t columns, size_t bytes, uk_matrix source, uk_matrix destination) {
  for (size_t row = 0; row < rows; row++) {
    const char* from = source.data + row * source.row_stride;
    char* to = destination.data + row * destination.row_stride;
    size_t column = 0;
    if (source.column_stride == 0 && destination.column_stride == bytes) {
      enum { CHUNK_BYTES = 64 };
      char element[sizeof(uint64_t)];
      uk_copy_bytes(element, from, bytes);
      for (; column + CHUNK_BYTES / bytes <= columns; column += CHUNK_BYTES / bytes) {
#pragma GCC unroll 64
        for (size_t offset = 0; offset < CHUNK_BYTES; offset += bytes) uk_copy_bytes(to + column * bytes + offset, element, bytes);
      }
    }
#pragma GCC unroll 4
    for (; column < columns; column++) uk_copy_bytes(to + column * destination.column_stride, from + column * source.column_stride, bytes);
  }
}

// Each row is one or two overlapping moves of `move_bytes`, which a call to memcpy would cost more than.
UK_ALWAYS_INLINE void copy_short_rows(size_t rows, size_t row_bytes, size_t move_bytes, uk_matrix source, uk_matrix destination) {
  for (size_t row = 0; row < rows; row++, source.data += source.row_stride, destination.data += destination.row_stride) {
    uk_copy_bytes(destination.data, source.data, move_bytes);
    uk_copy_bytes(destination.data + row_bytes - move_bytes, source.data + row_bytes - move_bytes, move_bytes);
  }
}

static void copy_rows(size_t rows, size_t row_bytes, uk_matrix source, uk_matrix destination) {
  if (row_bytes > 128 || row_bytes == 1) {
    for (size_t row = 0; row < rows; row++) {
      uk_copy_bytes(destination.data + row * destination.row_stride, source.data + row * source.row_stride, row_bytes);
    }
  } else if (row_bytes > 64) copy_short_rows(rows, row_bytes, 64, source, destination);
  else if (row_bytes > 32) copy_short_rows(rows, row_bytes, 32, source, destination);
  else if (row_bytes > 16) copy_short_rows(rows, row_bytes, 16, source, destination);
  else if (row_bytes > 8) copy_short_rows(rows, row_bytes, 8, source, destination);
  else if (row_bytes > 4) copy_short_rows(rows, row_bytes, 4, source, destination);
  else copy_short_rows(rows, row_bytes, 2, source, destination);
}

void uk_copy_matrix(const uk_operator* op, uk_kernel_role role, const uk_kernel_choice* transpose, size_t rows, size_t columns,
                    size_t element_bytes, uk_matrix source, uk_matrix destination) {
  const bool can_transpose = transpose != NULL && rows > 1 && columns > 1;
  if (columns > 1 && source.column_stride == element_bytes && destination.column_stride == element_bytes) {
    copy_rows(rows, columns * element_bytes, source, destination);
  } else if (can_transpose && source.row_stride == element_bytes && destination.column_stride == element_bytes) {
    const uk_transpose_arguments block = {columns, rows, source.data, source.column_stride, destination.data, destination.row_stride};
    uk_call_kernel(op, role, transpose, &block, NULL);
  } else if (can_transpose && source.column_stride == element_bytes && destination.row_stride == element_bytes) {
    const uk_transpose_arguments block = {rows, columns, source.data, source.row_stride, destination.data, destination.column_stride};
    uk_call_kernel(op, role, transpose, &block, NULL);
  } else if (element_bytes == 1) copy_elements(rows, columns, 1, source, destination);
  else if (element_bytes == 2) copy_elements(rows, columns, 2, source, destination);
  else if (element_bytes == 4) copy_elements(rows, columns, 4, source, destination);
  else copy_elements(rows, columns, 8, source, destination);
}
