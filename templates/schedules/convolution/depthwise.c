#include "schedules/convolution.h"

#include <float.h>

#include "window.h"

// The outputs of a task, unless one row of tiles has more.
#define TASK_OUTPUTS 16384
// Consecutive tasks run as one kernel call of about this many rows, since some kernels move down a column.
#define MAX_CALL_HEIGHT 32
// Every kernel's `pixel_tile` divides this.
#define COLUMN_MULTIPLE 84
// A block whose input is copied spans about this many rows and columns of it, and these bytes of each pixel.
#define COPY_HEIGHT 18
#define COPY_WIDTH 28
#define COPY_PIXEL_BYTES 256
// In the usual L1 cache, addresses that are a multiple of 4 KiB apart share a set of 8 lines. Above 11
// lines a set, the misses cost more than a copy.
#define CACHE_WAY_BYTES 4096
#define MAX_LINES_PER_SET 11

// The packed weights are rows of 32-bit values, one for each output channel: the bias, the int8 multipliers, and the taps.
enum { BIAS_ROW, MULTIPLIER_ROW, FIRST_TAP_ROW };

static size_t count_taps(const uk_convolution_operator* op) { return op->window.height * op->window.width; }

static size_t get_row_bytes(const uk_convolution_operator* op) { return uk_pad_stride(op->output_channels * 4); }

static size_t get_weight_index(const uk_convolution_operator* op, size_t channel, size_t tap) {
  return (FIRST_TAP_ROW + tap) * (get_row_bytes(op) / 4) + channel;
}

static size_t count_depthwise_bytes(uk_convolution_operator* op, const uk_layer_weights* layer) {
  // With one input channel, the direct algorithm already broadcasts it to all output channels.
  if (op->groups != op->input_channels || op->groups == 1) return 0;
  // The kernels skip padding, whose product with a non-finite weight is NaN.
  for (size_t i = 0; op->format.datatype == UK_F32 && i < op->output_channels * count_taps(op); i++) {
    if (!(__builtin_fabsf(((const float*) layer->weights)[i]) <= FLT_MAX)) return 0;
  }
  size_t bytes;
  return op->output_channels > PTRDIFF_MAX / 8 || uk_multiply_overflows(FIRST_TAP_ROW + count_taps(op), get_row_bytes(op), &bytes) ? SIZE_MAX : bytes;
}

static uk_status pack_depthwise_weights(uk_convolution_operator* op, const uk_layer_weights* layer, void* packed) {
  const bool is_float = op->format.datatype == UK_F32;
  uk_copy_bytes((char*) packed + BIAS_ROW * get_row_bytes(op), layer->bias, op->output_channels * 4);
  if (!is_float) uk_copy_bytes((char*) packed + MULTIPLIER_ROW * get_row_bytes(op), layer->multipliers, op->output_channels * 4);
  for (size_t channel = 0, i = 0; channel < op->output_channels; channel++) {
    for (size_t tap = 0; tap < count_taps(op); tap++, i++) {
      if (is_float) ((float*) packed)[get_weight_index(op, channel, tap)] = ((const float*) layer->weights)[i];
      else ((int32_t*) packed)[get_weight_index(op, channel, tap)] = ((const int8_t*) layer->weights)[i];
    }
  }
  return uk_status_success;
}

static void unpack_depthwise_weights(const uk_convolution_operator* op, const void* packed, void* weights) {
  for (size_t channel = 0, i = 0; channel < op->output_channels; channel++) {
    for (size_t tap = 0; tap < count_taps(op); tap++, i++) {
      if (op->format.datatype == UK_F32) ((float*) weights)[i] = ((const float*) packed)[get_weight_index(op, channel, tap)];
      else ((int8_t*) weights)[i] = (int8_t) ((const int32_t*) packed)[get_weight_index(op, channel, tap)];
    }
  }
}

// The arguments for `channel_count` channels of `block` from `channel`, which must be 0 if there is a depth multiplier.
static uk_depthwise_arguments get_depthwise_arguments(const uk_convolution_operator* op, const uk_convolution_arguments* block, size_t channel, size_t channel_count) {
  const char* packed = (const char*) op->packed + 4 * channel;
  const size_t row_bytes = get_row_bytes(op);
  return (uk_depthwise_arguments){
      block->geometry, channel_count, op->output_channels / op->input_channels,
      block->input, block->input_row_stride, block->input_pixel_stride,
      packed + FIRST_TAP_ROW * row_bytes, row_bytes, packed + BIAS_ROW * row_bytes, packed + MULTIPLIER_ROW * row_bytes,
      block->has_residual, block->residual, block->residual_row_stride, block->residual_pixel_stride,
      block->output, block->output_row_stride, block->output_pixel_stride, 0, 0};
}

// Copies COPY_PIXEL_BYTES of each pixel that `block` reads, and makes it read the copy.
static void copy_input(uk_convolution_arguments* block, char* copy, size_t row_stride) {
  uk_window_geometry* geometry = &block->geometry;
  const window_axis rows = get_vertical_axis(geometry, 0, 0), columns = get_horizontal_axis(geometry, 0, 0);
  const size_t top = clamp_to_input(&rows, rows.start), left = clamp_to_input(&columns, columns.start);
  const size_t height = clamp_to_input(&rows, get_window_start(&rows, rows.output_count - 1) + (ptrdiff_t) rows.window) - top;
  const size_t width = clamp_to_input(&columns, get_window_start(&columns, columns.output_count - 1) + (ptrdiff_t) columns.window) - left;
  if (height == 0 || width == 0) return;
  for (size_t y = 0; y < height; y++) {
    const char* source = block->input + (top + y) * block->input_row_stride + left * block->input_pixel_stride;
    for (size_t x = 0, pixel_stride = block->input_pixel_stride; x < width; x++) {
      __builtin_memcpy(copy + y * row_stride + x * COPY_PIXEL_BYTES, source + x * pixel_stride, COPY_PIXEL_BYTES);
    }
  }
  geometry->input_height = height, geometry->input_width = width, geometry->top -= (ptrdiff_t) top, geometry->left -= (ptrdiff_t) left;
  block->input = copy, block->input_row_stride = row_stride, block->input_pixel_stride = COPY_PIXEL_BYTES;
}

// From the innermost, a task's index holds its block of channels, of rows and of columns, and its image.
static void run_depthwise_tasks(const uk_operator* base, const uk_buffers* buffers, size_t task, size_t end, void* scratch) {
  const uk_convolution_operator* op = (const uk_convolution_operator*) base;
  const uk_depthwise_state* state = &op->states.depthwise;
  const uk_window_geometry* geometry = &op->image.geometry;
  const size_t max_task_count = state->copy_row_stride ? 1 : divide_up(MAX_CALL_HEIGHT, state->block_height);
  for (size_t task_count; task < end; task += task_count) {
    const size_t channel = task % state->channel_block_count * state->block_channels, offset = channel * base->variant->element_bytes[0];
    const size_t row_block = task / state->channel_block_count % state->row_block_count, strip = task / state->channel_block_count / state->row_block_count;
    const size_t y = row_block * state->block_height, x = strip % state->column_block_count * state->block_width;
    task_count = smaller(smaller(state->row_block_count - row_block, end - task), max_task_count);
    uk_convolution_arguments block = uk_get_convolution_block(op, buffers, strip / state->column_block_count, y, x,
        smaller(task_count * state->block_height, geometry->output_height - y), smaller(state->block_width, geometry->output_width - x));
    block.input += offset, block.residual += offset, block.output += offset;
    if (state->copy_row_stride) copy_input(&block, scratch, state->copy_row_stride);
    const uk_depthwise_arguments call = get_depthwise_arguments(op, &block, channel, state->block_channels);
    uk_call_kernel(base, UK_DEPTHWISE_KERNEL, &base->plan.choice, &call, NULL);
  }
}

// Whether the pixels of a tile evict each other from the L1 cache. That can triple the time, so a dense copy is faster.
static bool has_cache_conflicts(const uk_depthwise_arguments* image) {
  const uk_window_geometry* geometry = &image->geometry;
  const size_t window = larger(geometry->window_height, geometry->window_width), stride = larger(geometry->stride_height, geometry->stride_width);
  if (window > 7 || stride > smaller(window, 2) || geometry->dilation_height * geometry->dilation_width != 1) return false;
  const size_t alignment = image->input_pixel_stride & (0 - image->input_pixel_stride), set_count = divide_up(CACHE_WAY_BYTES, alignment);
  const size_t height = smaller((image->row_tile - 1) * geometry->stride_height + geometry->window_height, geometry->input_height);
  const size_t width = smaller((image->pixel_tile - 1) * geometry->stride_width + geometry->window_width, geometry->input_width);
  return height * width > MAX_LINES_PER_SET * set_count;
}

// Splits `count` evenly into blocks of about `max_size` or less, each a multiple of `multiple`.
static size_t get_block_size(size_t count, size_t max_size, size_t multiple) { return round_up(divide_up(count, divide_up(count, max_size)), multiple); }

static bool plan_depthwise_tasks(uk_convolution_operator* op) {
  uk_depthwise_state* state = &op->states.depthwise;
  uk_plan* plan = &op->base.plan;
  const uk_window_geometry* geometry = &op->image.geometry;
  const size_t copy_channels = COPY_PIXEL_BYTES / op->base.variant->element_bytes[0];
  uk_depthwise_arguments image = get_depthwise_arguments(op, &op->image, 0, op->output_channels), copy = get_depthwise_arguments(op, &op->image, 0, copy_channels);
  if ((plan->choice = uk_choose_kernel(&op->base, UK_DEPTHWISE_KERNEL, &image)).kernel == NULL) return true;
  // With the same kernel, the results do not depend on the strides.
  if (image.depth_multiplier == 1 && op->output_channels % copy_channels == 0 && has_cache_conflicts(&image) &&
      uk_choose_kernel(&op->base, UK_DEPTHWISE_KERNEL, &copy).kernel == plan->choice.kernel) {
    state->block_channels = copy_channels, state->block_width = smaller(geometry->output_width, COPY_WIDTH / geometry->stride_width);
    state->block_height = get_block_size(geometry->output_height, COPY_HEIGHT / geometry->stride_height, image.row_tile);
    state->copy_row_stride = uk_pad_stride(((state->block_width - 1) * geometry->stride_width + geometry->window_width) * COPY_PIXEL_BYTES);
    plan->scratch_bytes = ((state->block_height - 1) * geometry->stride_height + geometry->window_height) * state->copy_row_stride;
  } else {
    state->block_channels = op->output_channels, state->copy_row_stride = 0;
    state->block_width = smaller(geometry->output_width, round_up(divide_up(TASK_OUTPUTS, op->output_channels), COLUMN_MULTIPLE));
    state->block_height = get_block_size(geometry->output_height, divide_up(TASK_OUTPUTS, state->block_width * op->output_channels), image.row_tile);
  }
  state->row_block_count = divide_up(geometry->output_height, state->block_height);
  state->column_block_count = divide_up(geometry->output_width, state->block_width);
  state->channel_block_count = op->output_channels / state->block_channels;
  plan->task_count = op->batch * state->column_block_count * state->row_block_count * state->channel_block_count;
  plan->run_tasks = run_depthwise_tasks;
  return true;
}

uk_convolution_algorithm uk_get_depthwise_algorithm(void) {
  return (uk_convolution_algorithm){count_depthwise_bytes, pack_depthwise_weights, unpack_depthwise_weights, plan_depthwise_tasks};
}
