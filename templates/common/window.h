// Iterates over the windows of a uk_window_geometry. Include the family's header first.
#ifndef UK_WINDOW_H
#define UK_WINDOW_H

#include "sizes.h"

// One axis of the geometry. Pitches are in elements.
typedef struct {
  size_t input_count, output_count, window, stride, dilation, counted_extent;
  ptrdiff_t start;
  size_t input_pitch, output_pitch;
} window_axis;

// Adjacent outputs whose windows lose the same taps to padding.
typedef struct {
  size_t position, output_count;
  size_t first_input;  // The input position of the first output's first real tap.
  size_t tap_count, divisor;
} window_run;

UK_ALWAYS_INLINE window_axis get_vertical_axis(const uk_window_geometry* geometry, size_t input_pitch, size_t output_pitch) {
  return (window_axis){geometry->input_height, geometry->output_height, geometry->window_height, geometry->stride_height,
                       geometry->dilation_height, geometry->counted_height, geometry->top, input_pitch, output_pitch};
}

UK_ALWAYS_INLINE window_axis get_horizontal_axis(const uk_window_geometry* geometry, size_t input_pitch, size_t output_pitch) {
  return (window_axis){geometry->input_width, geometry->output_width, geometry->window_width, geometry->stride_width,
                       geometry->dilation_width, geometry->counted_width, geometry->left, input_pitch, output_pitch};
}

UK_ALWAYS_INLINE size_t get_window_extent(const window_axis* axis) { return (axis->window - 1) * axis->dilation + 1; }

UK_ALWAYS_INLINE ptrdiff_t get_window_start(const window_axis* axis, size_t position) {
  return axis->start + (ptrdiff_t) (position * axis->stride);
}

// The nearest position from 0 to the input's end.
UK_ALWAYS_INLINE size_t clamp_to_input(const window_axis* axis, ptrdiff_t position) {
  return position < 0 ? 0 : smaller((size_t) position, axis->input_count);
}

// The number of a window's taps within `distance` of its start.
UK_ALWAYS_INLINE size_t count_taps_within(const window_axis* axis, ptrdiff_t distance) {
  if (distance <= 0) return 0;
  const size_t tap_count = axis->dilation == 1 ? (size_t) distance : ((size_t) distance - 1) / axis->dilation + 1;
  return smaller(tap_count, axis->window);
}

// The number of taps that an average counts, and at least 1.
UK_ALWAYS_INLINE size_t get_divisor(const window_axis* axis, size_t position) {
  const ptrdiff_t start = get_window_start(axis, position);
  const size_t tap_count = axis->counted_extent
      ? count_taps_within(axis, (ptrdiff_t) axis->counted_extent - (start - axis->start))
      : count_taps_within(axis, (ptrdiff_t) axis->input_count - start) - count_taps_within(axis, -start);
  return larger(1, tap_count);
}

// The longest run that starts at `position` and has at most `max_outputs` outputs.
UK_ALWAYS_INLINE window_run get_window_run(const window_axis* axis, size_t position, size_t max_outputs) {
  const ptrdiff_t start = get_window_start(axis, position), extent = (ptrdiff_t) get_window_extent(axis);
  const ptrdiff_t to_input_end = (ptrdiff_t) axis->input_count - start;
  const ptrdiff_t to_counted_end = axis->counted_extent ? (ptrdiff_t) axis->counted_extent - (start - axis->start) : to_input_end;
  const ptrdiff_t slack = (to_input_end < to_counted_end ? to_input_end : to_counted_end) - extent;
  if (start >= 0 && slack >= 0) {
    size_t output_count = smaller(max_outputs, axis->output_count - position);
    if ((output_count - 1) * axis->stride > (size_t) slack) output_count = (size_t) slack / axis->stride + 1;
    return (window_run){position, output_count, (size_t) start, axis->window, axis->window};
  }
  const size_t skipped = count_taps_within(axis, -start), tap_count = count_taps_within(axis, to_input_end) - skipped;
  const size_t first_input = tap_count ? (size_t) (start + (ptrdiff_t) (skipped * axis->dilation)) : 0;
  return (window_run){position, 1, first_input, tap_count, get_divisor(axis, position)};
}

// The first run whose windows do not start in the padding, if they are whole. Otherwise no outputs.
static inline window_run get_interior_run(const window_axis* axis) {
  const size_t position = axis->start < 0 ? divide_up((size_t) -axis->start, axis->stride) : 0;
  const window_run run = position < axis->output_count ? get_window_run(axis, position, SIZE_MAX) : (window_run){0};
  return run.divisor == axis->window ? run : (window_run){0};
}

// As get_window_run, but a run of at least half a `tile` starts earlier if that completes the tile, and repeats some outputs.
UK_ALWAYS_INLINE window_run get_window_band(const window_axis* axis, size_t position, size_t tile, size_t max_outputs) {
  const window_run run = get_window_run(axis, position, max_outputs);
  const size_t missing_count = tile - run.output_count;
  if (run.output_count >= tile || missing_count > run.output_count || missing_count > position) return run;
  const window_run shifted = get_window_run(axis, position - missing_count, tile);
  return shifted.output_count == tile ? shifted : run;
}

#endif
