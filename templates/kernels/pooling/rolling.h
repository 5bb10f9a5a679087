// Plans a pooling that reads each input once along one axis. A line is a row or a column across that axis.
// A window is `stride_count` whole strides, whose sums a ring buffer keeps, and `head_lines` lines of the next.
#ifndef UK_ROLLING_H
#define UK_ROLLING_H

#include "pooling/vector_table.h"

typedef struct {
  window_axis axis;
  vector_table table;  // Of the other axis.
  size_t stride_count, head_lines;
} rolling_plan;

// The input lines of one stride: `head_lines` that complete a window, then `tail_lines` more.
typedef struct {
  size_t first_line, head_lines, tail_lines;
} rolling_step;

static inline size_t count_whole_strides(const window_axis* axis) { return (axis->window - 1) / axis->stride; }

// Vector loads and stores for each output, when rolling along `axis`. A store to the ring counts as two.
static inline float estimate_rolling_cost(const window_axis* axis, const window_axis* other_axis) {
  const size_t stride_count = count_whole_strides(axis);
  if (stride_count == 0) return (float) (axis->window * other_axis->window);
  const size_t line_count = smaller(axis->input_count, (axis->output_count - 1) * axis->stride + axis->window);
  return (float) (line_count * other_axis->window + 2 * (axis->output_count + stride_count)) / (float) axis->output_count + (float) stride_count;
}

static inline rolling_plan make_rolling_plan(window_axis rows, window_axis columns, void* table_storage, size_t max_groups) {
  // Rolling vertically reads memory in order, which is about 1.2 times as fast.
  const bool is_horizontal = 1.2f * estimate_rolling_cost(&columns, &rows) < estimate_rolling_cost(&rows, &columns);
  const window_axis axis = is_horizontal ? columns : rows;
  const size_t stride_count = count_whole_strides(&axis);
  return (rolling_plan){axis, make_vector_table(is_horizontal ? rows : columns, table_storage, max_groups), stride_count,
                        axis.window - stride_count * axis.stride};
}

// Step `index` completes the window `index - stride_count`. The last step has no tail, since no window uses it.
static inline rolling_step get_rolling_step(const rolling_plan* plan, size_t index) {
  const window_axis* axis = &plan->axis;
  const ptrdiff_t start = get_window_start(axis, index);
  const size_t first_line = clamp_to_input(axis, start), head_end = clamp_to_input(axis, start + (ptrdiff_t) plan->head_lines);
  const bool is_last = plan->stride_count == 0 || index + 1 == axis->output_count + plan->stride_count;
  return (rolling_step){first_line, head_end - first_line, is_last ? 0 : clamp_to_input(axis, start + (ptrdiff_t) axis->stride) - head_end};
}

#endif
