// The layouts of block-quantized activations and weights, for their kernels and their schedule.
#ifndef UK_BLOCK_QUANTIZATION_H
#define UK_BLOCK_QUANTIZATION_H

#include "common/sizes.h"

#define UK_BLOCK_SIZE 32

// The values, a float scale, and an int32 that cancels the offset of the weights.
UK_ALWAYS_INLINE size_t count_activation_block_bytes(size_t value_bytes) { return UK_BLOCK_SIZE * value_bytes + 8; }

// A panel of weights holds its columns' biases; with float scales, their multipliers; then for each block, the
// columns' values and their scales. These sizes are for one column.
UK_ALWAYS_INLINE size_t count_header_bytes(size_t scale_bytes) { return scale_bytes == 2 ? 4 : 8; }
UK_ALWAYS_INLINE size_t count_value_bytes(size_t bits) { return UK_BLOCK_SIZE * bits / 8; }

UK_ALWAYS_INLINE size_t count_column_bytes(size_t block_count, size_t bits, size_t scale_bytes) {
  return count_header_bytes(scale_bytes) + block_count * (count_value_bytes(bits) + scale_bytes);
}

// A block's values are [word, column]. A word has `group` lanes, and field f of lane s is the word's value
// f * group + s, so one shift and one mask extract `group` consecutive values.
UK_ALWAYS_INLINE size_t count_word_bytes(size_t group) { return larger(4, group); }

UK_ALWAYS_INLINE size_t get_value_shift(size_t index, size_t bits, size_t group) {
  return index % group * (8 * count_word_bytes(group) / group) + index / group * bits;
}

#endif
