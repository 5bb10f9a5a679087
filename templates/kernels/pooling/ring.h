// Sizes the blocks of a pooling so that each row of a ring buffer holds one block's horizontal sums.
#ifndef UK_RING_H
#define UK_RING_H

#include "pooling/ranges.h"

#define MAX_RING_OUTPUTS 64

typedef struct {
  size_t max_outputs, max_channels;
  size_t ring_pitch;  // A row has `max_outputs` vectors for each vector of channels in turn.
  index_range outputs, channels;
} ring_block;

// A row holds at most `row_capacity` vectors. `max_outputs` is a multiple of `column_tile`, so that no
// result depends on it, and so on the address of `input`.
static inline ring_block make_ring_block(const window_axis* columns, size_t channels, const void* input, size_t element_size,
                                         size_t lanes, size_t row_capacity, size_t column_tile) {
  // Fewer channels allow more outputs, so that fewer columns are read twice. But a block should use
  // whole cache lines, and pixels a multiple of 1 KiB apart map to too few cache sets.
  const size_t pixel_bytes = columns->input_pitch * element_size;
  const bool is_line_aligned = ((uintptr_t) input | pixel_bytes) % 64 == 0;
  const size_t preferred_vectors = is_line_aligned && pixel_bytes % 1024 != 0 ? divide_up(64, lanes * element_size) : 8;
  const size_t vector_count = smaller(smaller(preferred_vectors, divide_up(channels, lanes)), row_capacity / column_tile);
  const size_t max_tiles = smaller(MAX_RING_OUTPUTS, row_capacity / vector_count) / column_tile;
  const size_t max_outputs = smaller(max_tiles, divide_up(columns->output_count, column_tile)) * column_tile;
  // An odd number of vectors keeps the rows in different cache sets.
  return (ring_block){.max_outputs = max_outputs, .max_channels = vector_count * lanes, .ring_pitch = (vector_count * max_outputs | 1) * lanes};
}

#endif
