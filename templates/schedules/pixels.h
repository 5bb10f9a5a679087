// Narrow pixels with gaps between them fill few lanes and need slow partial loads, so schedules pack
// them densely first.
#ifndef UK_PIXELS_H
#define UK_PIXELS_H

#include "runtime/operator.h"

#define UK_PACKED_BYTES (32 << 10)

// `min_channels` is the channel count from which kernels are fast without packing.
static inline bool uk_should_pack(size_t channels, size_t element_bytes, size_t stride, size_t min_channels) {
  return stride != channels * element_bytes && channels < min_channels;
}

// Sums widen their elements, so a vector holds fewer of them.
static inline size_t uk_count_sum_lanes(size_t element_bytes) { return element_bytes == 1 ? 16 : 8; }

// Two overlapping moves of `move_bytes` cover any size up to twice that.
UK_ALWAYS_INLINE void uk_move_pixels(size_t move_bytes, bool moves_twice, size_t count, size_t bytes, char* destination, size_t destination_stride,
                                     const char* source, size_t source_stride) {
#pragma GCC unroll 4
  for (size_t i = 0; i < count; i++) {
    uk_copy_bytes(destination + i * destination_stride, source + i * source_stride, move_bytes);
    if (moves_twice) uk_copy_bytes(destination + i * destination_stride + bytes - move_bytes, source + i * source_stride + bytes - move_bytes, move_bytes);
  }
}

// For pixels of 1 to 31 bytes.
static inline void uk_copy_pixels(size_t count, size_t bytes, char* destination, size_t destination_stride, const char* source, size_t source_stride) {
#define UK_MOVE_BY(size)                                                                           \
  if (bytes == size) uk_move_pixels(size, false, count, bytes, destination, destination_stride, source, source_stride); \
  if (bytes > size && bytes < 2 * size) uk_move_pixels(size, true, count, bytes, destination, destination_stride, source, source_stride);
  UK_MOVE_BY(1) UK_MOVE_BY(2) UK_MOVE_BY(4) UK_MOVE_BY(8) UK_MOVE_BY(16)
}

#endif
