// Averages windows that no kernel accepts, from the sums of input columns.
#include "schedules/windows.h"
// After the geometry's type.
#include "window.h"

// Scratch holds this many totals, then two blocks of column sums.
#define MAX_TOTALS (4 * UK_CHANNEL_BLOCK)

// Adds the sums of `pixel_count` columns, from `first` on, to the windows from `x` on that hold them. No
// window is narrower than these columns, so each takes one prefix or suffix sum.
static void add_columns(const window_axis* columns, size_t x, size_t window_count, size_t channels, size_t first, size_t pixel_count,
                        double* prefixes, double* suffixes, double* totals) {
  const size_t length = pixel_count * channels, step = smaller(columns->dilation, pixel_count) * channels;
  uk_copy_bytes(suffixes, prefixes, length * sizeof(double));
  for (size_t i = step; i < length; i++) prefixes[i] += prefixes[i - step], suffixes[length - 1 - i] += suffixes[length - 1 - i + step];
  for (size_t i = 0; i < window_count && get_window_start(columns, x + i) < (ptrdiff_t) (first + pixel_count); i++) {
    const ptrdiff_t offset_in_window = (ptrdiff_t) first - get_window_start(columns, x + i);
    const size_t first_tap = count_taps_within(columns, offset_in_window);
    const size_t end_tap = count_taps_within(columns, offset_in_window + (ptrdiff_t) pixel_count);
    if (first_tap == end_tap) continue;
    const double* sums = (offset_in_window < 0 ? suffixes : prefixes) +
                         ((offset_in_window < 0 ? first_tap : end_tap - 1) * columns->dilation - (size_t) offset_in_window) * channels;
    for (size_t c = 0; c < channels; c++) totals[i * channels + c] += sums[c];
  }
}

// Averages `window_count` windows of one output row, from `x` on. One call sums as many adjacent input
// columns as fit a channel block.
static void average_row_segment(const uk_window_operator* op, const uk_window_arguments* block, window_run rows, size_t x,
                                size_t window_count, size_t channels, const char* input, char* output, double* totals) {
  const window_axis columns = get_horizontal_axis(&block->geometry, 0, 0);
  double* column_sums = totals + MAX_TOTALS;
  const size_t pixels_per_call = block->input_pixel_stride == channels * op->base.variant->element_bytes[0] ? UK_CHANNEL_BLOCK / channels : 1;
  const size_t extent = get_window_extent(&columns), end = clamp_to_input(&columns, get_window_start(&columns, x + window_count - 1) + (ptrdiff_t) extent);
  uk_fill_bytes(totals, 0, window_count * channels * sizeof(double));
  size_t first_unfinished_window = 0;  // The windows before this one have ended.
  for (size_t first = clamp_to_input(&columns, get_window_start(&columns, x)); first < end; first += pixels_per_call) {
    const size_t pixel_count = smaller(pixels_per_call, end - first);
    uk_fill_bytes(column_sums, 0, pixel_count * channels * sizeof(double));
    uk_add_rows(&op->base, &op->sums, rows.tap_count, pixel_count * channels, input + first * block->input_pixel_stride,
                block->geometry.dilation_height * block->input_row_stride, column_sums, column_sums + 2 * UK_CHANNEL_BLOCK);
    for (size_t pixel = 0; pixel < pixel_count; pixel += extent) {
      while (get_window_start(&columns, x + first_unfinished_window) + (ptrdiff_t) extent <= (ptrdiff_t) (first + pixel)) first_unfinished_window++;
      add_columns(&columns, x + first_unfinished_window, window_count - first_unfinished_window, channels, first + pixel,
                  smaller(extent, pixel_count - pixel), column_sums + pixel * channels, column_sums + UK_CHANNEL_BLOCK, totals + first_unfinished_window * channels);
    }
  }
  for (size_t i = 0; i < window_count; i++) {
    const window_run run = get_window_run(&columns, x + i, 1);
    uk_write_averages(&op->base, &op->sums, channels, totals + i * channels, (double) rows.tap_count * (double) run.tap_count,
                      (double) rows.divisor * (double) run.divisor, output + (x + i) * block->output_pixel_stride);
  }
}

void uk_average_wide_windows(const uk_window_operator* op, const uk_window_arguments* block, void* scratch) {
  const window_axis vertical = get_vertical_axis(&block->geometry, 0, 0);
  for (size_t y = 0; y < vertical.output_count; y++) {
    const window_run rows = get_window_run(&vertical, y, 1);
    for (size_t c = 0; c < block->channels; c += UK_CHANNEL_BLOCK) {
      const size_t channels = smaller(UK_CHANNEL_BLOCK, block->channels - c), offset = c * op->base.variant->element_bytes[0];
      for (size_t x = 0; x < block->geometry.output_width; x += MAX_TOTALS / channels) {
        average_row_segment(op, block, rows, x, smaller(MAX_TOTALS / channels, block->geometry.output_width - x), channels,
                            block->input + rows.first_input * block->input_row_stride + offset, block->output + y * block->output_row_stride + offset, scratch);
      }
    }
  }
}
