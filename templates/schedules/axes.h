// The positions of a uk_window along each axis of an image, for pooling and convolution.
#ifndef UK_AXES_H
#define UK_AXES_H

#include "ukgen/operators.h"
#include "window.h"

// Leaves room to add positions without overflow.
#define MAX_POSITION (PTRDIFF_MAX / 4)

// The axis has no outputs if it is invalid.
static inline window_axis layout_axis(const uk_window* w, bool is_vertical, size_t input_size) {
  window_axis axis = {.input_count = input_size, .window = is_vertical ? w->height : w->width, .stride = is_vertical ? w->stride_height : w->stride_width};
  axis.dilation = axis.window == 1 ? 1 : is_vertical ? w->dilation_height : w->dilation_width;
  uint64_t before = is_vertical ? w->padding_top : w->padding_left, after = is_vertical ? w->padding_bottom : w->padding_right;
  const uint64_t inputs = input_size, stride = axis.stride, extent = (uint64_t) (axis.window - 1) * axis.dilation + 1;
  if (w->same_padding) {
    const uint64_t end = (inputs - 1) / stride * stride + extent, total = end > inputs ? end - inputs : 0;
    before = total / 2, after = total - before;
  }
  const uint64_t padded = inputs + before + after, slack = padded > extent ? padded - extent : 0;
  if (inputs > MAX_POSITION || slack + extent > MAX_POSITION || stride > MAX_POSITION) return axis;
  const uint64_t outputs = slack / stride + 1;
  axis.output_count = (size_t) outputs + (w->ceil_mode && slack % stride != 0 && outputs * stride < before + inputs);
  axis.start = -(ptrdiff_t) before;
  // With ceil_mode, taps past the padded input never count, even in a window larger than the input.
  axis.counted_extent = w->count_include_pad ? (size_t) (w->ceil_mode ? padded : slack + extent) : 0;
  // Only a dilation larger than the input lets a window between the first and the last miss it.
  const size_t step = axis.dilation > inputs ? 1 : larger(1, axis.output_count - 1);
  for (size_t position = 0; !w->count_include_pad && position < axis.output_count; position += step) {
    if (get_window_run(&axis, position, 1).tap_count == 0) axis.output_count = 0;
  }
  return axis;
}

#endif
