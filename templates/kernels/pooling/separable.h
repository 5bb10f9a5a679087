// Partitions a separable pooling into blocks that fit the scratch buffer, and each block into bands of rows.
#ifndef UK_SEPARABLE_H
#define UK_SEPARABLE_H

#include "pooling/ranges.h"

// A load waits for an earlier store at the same offset in a 4 KiB page, so the sums start 1 KiB behind the input.
static inline void* avoid_page_aliasing(void* scratch, const void* input) {
  return (char*) scratch + (((uintptr_t) input - (uintptr_t) scratch - 1024) & 4032);
}

typedef struct {
  size_t max_channels, max_outputs;
} block_limits;

// One row of a block's input has at most `capacity` elements.
static inline block_limits get_block_limits(const window_axis* columns, size_t channels, size_t capacity) {
  const size_t extent = get_window_extent(columns);
  // Adjacent blocks both reduce the input columns that they share, so a block spans at least 4 windows.
  const size_t channel_limit = capacity / smaller(columns->input_count, 4 * extent), granule = channel_limit < 16 ? 1 : 16;
  const size_t block_count = divide_up(channels, channel_limit / granule * granule);
  const size_t max_channels = block_count == 1 ? channels : round_up(divide_up(channels, block_count), granule);
  const size_t max_inputs = capacity / max_channels;
  return (block_limits){max_channels, max_inputs >= columns->input_count ? columns->output_count : (max_inputs - extent) / columns->stride + 1};
}

// Whether this window, and so each later one, loses taps at the bottom edge and at no other.
static inline bool exceeds_bottom_edge(const window_axis* rows, size_t position) {
  const ptrdiff_t start = get_window_start(rows, position);
  return start >= 0 && start + (ptrdiff_t) get_window_extent(rows) > (ptrdiff_t) rows->input_count;
}

// The taps that `next` adds to those of `previous`, if it has all those. Otherwise `next`.
static inline window_run get_added_taps(const window_axis* axis, window_run previous, window_run next) {
  if (previous.output_count != 1 || next.output_count != 1 || next.tap_count <= previous.tap_count) return next;
  const size_t added = next.tap_count - previous.tap_count;
  if (next.first_input == previous.first_input) return (window_run){next.position, 1, previous.first_input + previous.tap_count * axis->dilation, added, next.divisor};
  return next.first_input + added * axis->dilation == previous.first_input ? (window_run){next.position, 1, next.first_input, added, next.divisor} : next;
}

typedef struct {
  size_t top, bottom;  // The output rows that remain.
  window_run run;
  window_run added;  // The taps of `run` that the previous band's sums do not have.
} row_band;

// The bottom border is visited in reverse, so that at both borders each window contains the previous one.
UK_ALWAYS_INLINE bool advance_band(row_band* band, const window_axis* rows, size_t row_tile) {
  if (band->top >= band->bottom) return false;
  const window_run previous = band->run;
  band->run = exceeds_bottom_edge(rows, band->top) ? get_window_run(rows, --band->bottom, 1)
                                                   : get_window_band(rows, band->top, row_tile, row_tile);
  if (band->run.position < band->bottom) band->top = band->run.position + band->run.output_count;
  band->added = get_added_taps(rows, previous, band->run);
  return true;
}

#endif
