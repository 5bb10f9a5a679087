// Pools the windows of [batch, height, width, channels]. A task is a block of one image's outputs.
#ifndef UK_WINDOWS_H
#define UK_WINDOWS_H

#include "schedules/sums.h"
#include "ukgen/operators.h"

typedef struct {
  uk_window_geometry geometry;
  size_t channels;
  const char* input;
  size_t input_row_stride, input_pixel_stride;
  char* output;
  size_t output_row_stride, output_pixel_stride;
} uk_window_arguments;

// Blocks start at `leading_count` + k * `step`, except that the first starts at 0, with any leading padding.
typedef struct {
  size_t total, leading_count, step, count;
} uk_partition;

typedef struct {
  uk_operator base;
  uk_window_arguments image;  // For one whole image, without the pointers.
  uk_partition rows, columns, channels;
  uk_sum_plan sums;  // For windows that no kernel accepts.
} uk_window_operator;

// The output's height or width; 0 if a size overflows, or a window holds only padding that is not counted.
UK_INTERNAL size_t uk_count_windows(const uk_window* window, bool is_vertical, size_t input_size);
UK_INTERNAL void uk_plan_window(uk_window_operator* op, const uk_format* format, const uk_window* window, size_t max_threads);
// Averages windows of any size, with scratch of UK_WIDE_WINDOW_BYTES before that of `sums`.
UK_INTERNAL void uk_average_wide_windows(const uk_window_operator* op, const uk_window_arguments* block, void* scratch);
#define UK_WIDE_WINDOW_BYTES (6 * UK_CHANNEL_BLOCK * sizeof(double))

#endif
