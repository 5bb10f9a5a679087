#include "schedules/windows.h"

#include "schedules/axes.h"
#include "schedules/pixels.h"
#include "window.h"

#define COST_PER_TASK 1000000

size_t uk_count_windows(const uk_window* window, bool is_vertical, size_t input_size) { return layout_axis(window, is_vertical, input_size).output_count; }

// Makes about `*task_count` blocks of whole granules, and divides `*task_count` by their number.
static uk_partition partition_axis(size_t total, size_t leading_count, size_t granule, size_t* task_count) {
  const size_t length = total > leading_count ? total - leading_count : 1, step = round_up(divide_up(length, *task_count), granule);
  const size_t count = larger(1, (length + step / 2) / step);
  *task_count = divide_up(*task_count, count);
  return (uk_partition){total, leading_count, step, count};
}

// Takes the next mixed-radix digit of `*task`. Returns that block's start, and stores its size.
static inline size_t select_block(const uk_partition* partition, size_t* task, size_t* size) {
  if (partition->count == 1) return *size = partition->total, 0;
  const size_t index = *task % partition->count, start = index ? partition->leading_count + index * partition->step : 0;
  *task /= partition->count;
  *size = (index + 1 == partition->count ? partition->total : partition->leading_count + (index + 1) * partition->step) - start;
  return start;
}

static inline uk_window_arguments get_block(const uk_window_operator* op, const uk_buffers* buffers, size_t task) {
  uk_window_arguments block = op->image;
  uk_window_geometry* g = &block.geometry;
  const size_t offset = select_block(&op->channels, &task, &block.channels) * op->base.variant->element_bytes[0];
  const size_t x = select_block(&op->columns, &task, &g->output_width), y = select_block(&op->rows, &task, &g->output_height);
  g->top += (ptrdiff_t) (y * g->stride_height), g->left += (ptrdiff_t) (x * g->stride_width);
  if (g->counted_height) g->counted_height -= y * g->stride_height, g->counted_width -= x * g->stride_width;
  block.input = (char*) buffers->tensors[0] + task * g->input_height * block.input_row_stride + offset;
  block.output = (char*) buffers->tensors[1] + (task * op->rows.total + y) * block.output_row_stride + x * block.output_pixel_stride + offset;
  return block;
}

static void pool_blocks(const uk_operator* base, const uk_buffers* buffers, size_t first, size_t end, void* scratch) {
  const uk_window_operator* op = (const uk_window_operator*) base;
  for (size_t task = first; task < end; task++) {
    const uk_window_arguments block = get_block(op, buffers, task);
    if (op->sums.sum.kernel) uk_average_wide_windows(op, &block, scratch);
    else uk_call_kernel(base, UK_MAIN_KERNEL, &base->plan.choice, &block, scratch);
  }
}

// Narrows an axis to the inputs that its windows reach, at least one. Returns the first of them.
static size_t crop_axis(window_axis axis, size_t* input_count, ptrdiff_t* start) {
  const size_t first = smaller(clamp_to_input(&axis, axis.start), axis.input_count - 1);
  *input_count = larger(1, clamp_to_input(&axis, get_window_start(&axis, axis.output_count - 1) + (ptrdiff_t) get_window_extent(&axis)) - first);
  *start -= (ptrdiff_t) first;
  return first;
}

static uk_window_arguments make_dense_block(uk_window_geometry g, size_t channels, size_t pixel_bytes, char* input, char* output) {
  return (uk_window_arguments){g, channels, input, g.input_width * pixel_bytes, pixel_bytes, output, g.output_width * pixel_bytes, pixel_bytes};
}

static void pool_packed_blocks(const uk_operator* base, const uk_buffers* buffers, size_t first, size_t end, void* scratch) {
  const uk_window_operator* op = (const uk_window_operator*) base;
  const size_t pixel_bytes = op->channels.total * base->variant->element_bytes[0];
  char *input = scratch, *output = input + UK_PACKED_BYTES;
  for (size_t task = first; task < end; task++) {
    const uk_window_arguments block = get_block(op, buffers, task);
    uk_window_geometry g = block.geometry;
    const char* origin = block.input + crop_axis(get_vertical_axis(&block.geometry, 0, 0), &g.input_height, &g.top) * block.input_row_stride +
                         crop_axis(get_horizontal_axis(&block.geometry, 0, 0), &g.input_width, &g.left) * block.input_pixel_stride;
    const uk_window_arguments dense = make_dense_block(g, block.channels, pixel_bytes, input, output);
    for (size_t y = 0; y < g.input_height; y++) {
      uk_copy_pixels(g.input_width, pixel_bytes, input + y * dense.input_row_stride, pixel_bytes, origin + y * block.input_row_stride, block.input_pixel_stride);
    }
    uk_call_kernel(base, UK_MAIN_KERNEL, &base->plan.choice, &dense, output + UK_PACKED_BYTES);
    for (size_t y = 0; y < g.output_height; y++) {
      uk_copy_pixels(g.output_width, pixel_bytes, block.output + y * block.output_row_stride, block.output_pixel_stride, output + y * dense.output_row_stride, pixel_bytes);
    }
  }
}

// Plans blocks whose input fits the packing buffer. False if packing is slower, or impossible.
static bool plan_packed_blocks(uk_window_operator* op, const window_axis* y, const window_axis* x, bool is_average) {
  const size_t channels = op->channels.total, element_bytes = op->base.variant->element_bytes[0];
  const size_t capacity = UK_PACKED_BYTES / (channels * element_bytes), min_channels = is_average ? uk_count_sum_lanes(element_bytes) : 32 / element_bytes;
  const size_t height = smaller(get_window_extent(y), capacity), width = smaller(get_window_extent(x), capacity);
  const size_t stride = larger(op->image.input_pixel_stride, op->image.output_pixel_stride);
  if (!uk_should_pack(channels, element_bytes, stride, min_channels) || 4 * height * width > capacity) return false;
  uk_window_arguments dense = make_dense_block(op->image.geometry, channels, channels * element_bytes, NULL, NULL);
  if (!(op->base.plan.choice = uk_choose_kernel(&op->base, UK_MAIN_KERNEL, &dense)).kernel) return false;
  const size_t span = smaller(larger(2 * width, capacity / (6 * height)), (x->output_count - 1) * x->stride + width);
  const size_t columns = (span - width) / x->stride + 1, rows = (capacity / span - height) / y->stride + 1;
  op->rows = (uk_partition){y->output_count, 0, rows, divide_up(y->output_count, rows)};
  op->columns = (uk_partition){x->output_count, 0, columns, divide_up(x->output_count, columns)};
  op->base.plan.run_tasks = pool_packed_blocks, op->base.plan.scratch_bytes = 2 * UK_PACKED_BYTES;
  return true;
}

void uk_plan_window(uk_window_operator* op, const uk_format* format, const uk_window* window, size_t max_threads) {
  const uk_tensor *input = uk_get_tensors(&op->base), *output = input + 1;
  const size_t batch = input->shape[0], height = input->shape[1], width = input->shape[2], channels = input->shape[3];
  const window_axis y = layout_axis(window, true, height), x = layout_axis(window, false, width);
  const uk_window_geometry geometry = {height, width, y.output_count, x.output_count, y.window, x.window, y.stride,
                                       x.stride, y.dilation, x.dilation, y.start, x.start, y.counted_extent, x.counted_extent};
  op->image = (uk_window_arguments){geometry, channels, NULL, input->strides[1], input->strides[2], NULL, output->strides[1], output->strides[2]};
  op->sums = (uk_sum_plan){0};
  uk_plan* plan = &op->base.plan;
  plan->output_height = y.output_count, plan->output_width = x.output_count, plan->run_tasks = pool_blocks;

  // Each tap of a separable pass costs about as much as moving two bytes.
  const double taps = (double) smaller(y.window, height) * (double) width + (double) smaller(x.window, width) * (double) x.output_count;
  const double image_cost = (double) channels * (2 * taps * (double) y.output_count + (double) (height * width * input->strides[3]));
  plan->cost = (double) batch * image_cost;
  // Block boundaries affect floats: the rounding of sums, and which zero or NaN is the maximum. So they
  // depend on one image's shape alone. Integers are split only as far as the threads need.
  const size_t integer_task_count = divide_up(larger(1, 4 * (smaller(max_threads, UK_TARGET_TASK_COUNT / 4 + 1) - 1)), batch);
  const size_t max_task_count = uk_is_quantized(format->datatype) ? integer_task_count : UK_TARGET_TASK_COUNT;
  size_t task_count = image_cost / COST_PER_TASK < (double) max_task_count ? (size_t) (image_cost / COST_PER_TASK) + 1 : max_task_count;
  // A multiple of every kernel's row tile, and large beside the rows that two blocks both read.
  const size_t overlap = (y.window - 1) / y.stride, row_granule = overlap == 0 ? 2 : overlap <= 2 ? 6 : round_up(4 * smaller(overlap, 12), 12);
  op->rows = partition_axis(y.output_count, divide_up((size_t) -y.start, y.stride), row_granule, &task_count);
  op->columns = partition_axis(x.output_count, divide_up((size_t) -x.start, x.stride), 48, &task_count);
  // Splitting channels interrupts the sequential read of every pixel, so it gets half as many blocks.
  task_count = divide_up(task_count, 2);
  op->channels = partition_axis(channels, 0, 256, &task_count);

  const bool is_average = op->base.variant->kernels[UK_SUM_KERNEL].choose != NULL;
  if (!plan_packed_blocks(op, &y, &x, is_average)) plan->choice = uk_choose_kernel(&op->base, UK_MAIN_KERNEL, &op->image);
  if (plan->choice.kernel == NULL && is_average) {
    // A stride of 0 is never dense, so the limit on rows holds for any width.
    op->sums = uk_plan_sums(&op->base, format, smaller(y.window, height), UK_CHANNEL_BLOCK, 0);
    plan->choice = op->sums.sum, plan->scratch_bytes = UK_WIDE_WINDOW_BYTES;
  }
  plan->task_count = batch * op->rows.count * op->columns.count * op->channels.count;
}
