#include "schedules/convolution.h"

#include "window.h"

// The packed weights have 6 by 6 positions for both tile sizes.
#define PACKED_SIZE 6
#define MAX_OUTPUT_TILE 4
// A task reads its weights once for this many tiles, and keeps the products of this many output channels.
#define MAX_BLOCK_TILES 30
#define BLOCK_CHANNELS 64
// With fewer input or output channels, the transforms cost more than they save.
#define MIN_CHANNELS 8
// A tile's rounding errors are proportional to its largest input, and reach all of its outputs.
#define MAX_MAGNITUDE_RATIO 64
// Between these limits, inputs and weights neither overflow nor lose precision in the transforms. With
// transforms that gain at most 2^11, 2^100 * 2^16 stays below 2^127.
#define MIN_MAGNITUDE 0x1p-100f
#define MAX_MAGNITUDE 0x1p100f
#define MAX_WEIGHT_SUM 0x1p16f

// Adjacent tiles of one row. Its outputs start at (y, x), and its tiles at `first_tile` of the block.
typedef struct {
  size_t image, y, x, width, first_tile;
} tile_run;

// The start of a worker's scratch: the tiles of one block that passed the guard.
typedef struct {
  size_t run_count, tile_count;
  tile_run runs[MAX_BLOCK_TILES];
  // 0 for an output whose window is all zeros, which must be exactly its bias. Otherwise 1.
  float mask[MAX_OUTPUT_TILE][MAX_OUTPUT_TILE * MAX_BLOCK_TILES];
  float magnitudes[PACKED_SIZE][MAX_OUTPUT_TILE * MAX_BLOCK_TILES + 2];
} tile_block;

#define TRANSFORMED_OFFSET round_up(sizeof(tile_block), UK_ALIGNMENT)

static size_t count_bias_floats(const uk_convolution_operator* op) { return round_up(op->output_channels, UK_ALIGNMENT / sizeof(float)); }

// The packed weights start with the bias. This is the index of those for output channels from `channel`, a block's first.
static size_t get_weights_index(const uk_convolution_operator* op, size_t channel) {
  return count_bias_floats(op) + PACKED_SIZE * PACKED_SIZE * op->input_channels * channel;
}

static bool has_extreme_weights(const uk_convolution_operator* op, const float* weights) {
  for (size_t channel = 0; channel < op->output_channels; channel++) {
    float sum = 0;
    for (size_t k = 0; k < 9 * op->input_channels; k++) sum += __builtin_fabsf(*weights++);
    if (sum != 0 && !(sum >= MIN_MAGNITUDE && sum <= MAX_WEIGHT_SUM)) return true;
  }
  return false;
}

static size_t count_winograd_bytes(uk_convolution_operator* op, const uk_layer_weights* layer) {
  uk_winograd_state* state = &op->states.winograd;
  const uk_window* window = &op->window;
  const bool is_3x3 = window->height == 3 && window->width == 3 && window->dilation_height == 1 && window->dilation_width == 1;
  if (op->format.datatype != UK_F32 || op->groups != 1 || !is_3x3 || window->stride_height != 1 || window->stride_width != 1) return 0;
  if (smaller(op->input_channels, op->output_channels) < MIN_CHANNELS || has_extreme_weights(op, layer->weights)) return 0;
  state->arguments = (uk_winograd_arguments){.size = PACKED_SIZE, .tile_count = MAX_BLOCK_TILES, .depth = op->input_channels, .panel_count = 1};
  state->product_choice = uk_choose_kernel(&op->base, UK_WINOGRAD_PRODUCT_KERNEL, &state->arguments);
  if (state->product_choice.kernel == NULL) return 0;
  const size_t column_tile = state->arguments.column_tile, padded_channels = round_up(op->output_channels, column_tile);
  if ((uint64_t) padded_channels * op->input_channels > PTRDIFF_MAX / 256) return 0;
  state->block_channels = smaller(round_up(BLOCK_CHANNELS, column_tile), padded_channels);
  state->channel_block_count = divide_up(op->output_channels, state->block_channels);
  return get_weights_index(op, padded_channels) * sizeof(float);
}

static uk_status pack_winograd_weights(uk_convolution_operator* op, const uk_layer_weights* layer, void* packed) {
  uk_winograd_state* state = &op->states.winograd;
  uk_copy_bytes(packed, layer->bias, op->output_channels * sizeof(float));
  for (size_t channel = 0; channel < op->output_channels; channel += state->block_channels) {
    uk_winograd_pack_arguments pack = {smaller(state->block_channels, op->output_channels - channel), op->input_channels,
                                       (const float*) layer->weights + channel * 9 * op->input_channels, state->arguments.column_tile,
                                       (float*) packed + get_weights_index(op, channel)};
    const uk_kernel_choice choice = uk_choose_kernel(&op->base, UK_WINOGRAD_PACK_KERNEL, &pack);
    if (choice.kernel == NULL) return uk_status_unsupported_hardware;
    uk_call_kernel(&op->base, UK_WINOGRAD_PACK_KERNEL, &choice, &pack, NULL);
  }
  return uk_status_success;
}

// Sets `magnitudes` for the inputs of `outputs`. Padding has magnitude 0.
static void measure_inputs(const uk_convolution_operator* op, const uk_convolution_arguments* outputs, tile_block* block) {
  const uk_winograd_state* state = &op->states.winograd;
  const window_axis rows = get_vertical_axis(&outputs->geometry, 0, 0), columns = get_horizontal_axis(&outputs->geometry, 0, 0);
  const size_t y = clamp_to_input(&rows, rows.start), x = clamp_to_input(&columns, columns.start);
  uk_winograd_arguments call = state->arguments;
  call.input_height = clamp_to_input(&rows, get_window_start(&rows, rows.output_count + 2)) - y;
  call.input_width = clamp_to_input(&columns, get_window_start(&columns, columns.output_count + 2)) - x;
  for (size_t i = 0; i < call.size; i++) uk_fill_bytes(block->magnitudes[i], 0, (columns.output_count + 2) * sizeof(float));
  if (call.input_height == 0 || call.input_width == 0) return;
  call.input = outputs->input + y * call.input_row_stride + x * call.input_pixel_stride;
  call.magnitudes = &block->magnitudes[(ptrdiff_t) y - rows.start][(ptrdiff_t) x - columns.start];
  uk_call_kernel(&op->base, UK_WINOGRAD_MAGNITUDES_KERNEL, &state->magnitudes_choice, &call, NULL);
}

static inline float get_larger(float a, float b) { return a > b ? a : b; }

// Whether Winograd keeps its error bound on the `height` by `width` outputs from column `x` of `magnitudes`. Sets their
// mask from column `mask_x`. A window of zeros does not count, since the mask makes its output exact.
static bool check_tile(tile_block* block, size_t x, size_t mask_x, size_t height, size_t width) {
  float smallest = MAX_MAGNITUDE, largest = 0;
  for (size_t j = 0; j < width; j++) {
    float above = 0, middle = 0;
    for (size_t i = 0; i < height + 2; i++) {
      const float* pixels = &block->magnitudes[i][x + j];
      const float below = get_larger(get_larger(pixels[0], pixels[1]), pixels[2]), maximum = get_larger(get_larger(above, middle), below);
      above = middle, middle = below;
      if (i < 2) continue;
      block->mask[i - 2][mask_x + j] = maximum != 0;
      largest = get_larger(largest, maximum);
      if (maximum != 0 && maximum < smallest) smallest = maximum;
    }
  }
  return largest == 0 || (largest >= MIN_MAGNITUDE && largest <= MAX_MAGNITUDE && largest <= MAX_MAGNITUDE_RATIO * smallest);
}

static uk_convolution_arguments get_run_outputs(const uk_convolution_operator* op, const uk_buffers* buffers, const tile_run* run) {
  const size_t height = smaller(op->states.winograd.arguments.output_tile, op->image.geometry.output_height - run->y);
  return uk_get_convolution_block(op, buffers, run->image, run->y, run->x, height, run->width);
}

// Adds the tiles of `row` that pass the guard to `block`. With `computes_rejected`, computes the others directly.
static void guard_tiles(const uk_convolution_operator* op, const uk_buffers* buffers, const tile_run* row, bool computes_rejected, tile_block* block) {
  const uk_winograd_state* state = &op->states.winograd;
  const size_t tile = state->arguments.output_tile;
  const uk_convolution_arguments outputs = get_run_outputs(op, buffers, row);
  measure_inputs(op, &outputs, block);
  tile_run accepted = {.width = 0}, rejected = {.width = 0};
  // The last iteration only ends the open run.
  for (size_t x = 0; x < row->width + tile; x += tile) {
    const size_t width = x < row->width ? smaller(tile, row->width - x) : 0;
    const bool is_accepted = width && check_tile(block, x, block->tile_count * tile, outputs.geometry.output_height, width);
    if (accepted.width && !is_accepted) block->runs[block->run_count++] = accepted, accepted.width = 0;
    if (rejected.width && (is_accepted || !width)) {
      const uk_convolution_arguments direct = get_run_outputs(op, buffers, &rejected);
      if (computes_rejected) uk_convolve_directly(op, &direct, (char*) block + state->kernel_scratch_offset);
      rejected.width = 0;
    }
    tile_run* run = is_accepted ? &accepted : &rejected;
    if (run->width == 0) *run = (tile_run){row->image, row->y, row->x + x, 0, block->tile_count};
    run->width += width, block->tile_count += is_accepted;
  }
}

static void transform_inputs(const uk_convolution_operator* op, const uk_buffers* buffers, const tile_run* run, tile_block* block) {
  const uk_winograd_state* state = &op->states.winograd;
  const uk_convolution_arguments outputs = get_run_outputs(op, buffers, run);
  uk_winograd_arguments call = state->arguments;
  call.tile_count = divide_up(run->width, call.output_tile), call.top = outputs.geometry.top, call.left = outputs.geometry.left;
  call.input = outputs.input, call.transformed = (char*) block + TRANSFORMED_OFFSET + run->first_tile * call.tile_stride;
  uk_call_kernel(&op->base, UK_WINOGRAD_INPUT_KERNEL, &state->input_choice, &call, (char*) block + state->kernel_scratch_offset);
}

// Guards and transforms the tiles of a block. They are numbered across rows and images.
static void prepare_block(const uk_convolution_operator* op, const uk_buffers* buffers, size_t block_index, bool computes_rejected, tile_block* block) {
  const uk_winograd_state* state = &op->states.winograd;
  const size_t tile = state->arguments.output_tile, first = block_index * state->block_tiles;
  const size_t end = smaller(first + state->block_tiles, op->batch * state->tile_row_count * state->tile_column_count);
  block->run_count = block->tile_count = 0;
  for (size_t index = first, count; index < end; index += count) {
    const size_t row = index / state->tile_column_count, column = index % state->tile_column_count, first_run = block->run_count;
    count = smaller(end - index, state->tile_column_count - column);
    const tile_run tiles = {row / state->tile_row_count, row % state->tile_row_count * tile, column * tile,
                            smaller(count * tile, op->image.geometry.output_width - column * tile), 0};
    guard_tiles(op, buffers, &tiles, computes_rejected, block);
    for (size_t i = first_run; i < block->run_count; i++) transform_inputs(op, buffers, &block->runs[i], block);
  }
}

// Computes the block of output channels from `channel` for the tiles of `block`.
static void compute_outputs(const uk_convolution_operator* op, const uk_buffers* buffers, size_t channel, tile_block* block) {
  const uk_winograd_state* state = &op->states.winograd;
  char* products = (char*) block + state->products_offset;
  uk_winograd_arguments call = state->arguments;
  call.tile_count = block->tile_count, call.channels = smaller(state->block_channels, op->output_channels - channel);
  call.panel_count = divide_up(call.channels, call.column_tile);
  call.transformed = (char*) block + TRANSFORMED_OFFSET, call.products = products;
  call.weights = (const float*) op->packed + get_weights_index(op, channel), call.bias = (const float*) op->packed + channel;
  call.weights_stride = PACKED_SIZE * call.panel_count * call.depth * call.column_tile * sizeof(float);
  uk_call_kernel(&op->base, UK_WINOGRAD_PRODUCT_KERNEL, &state->product_choice, &call, NULL);
  for (const tile_run* run = block->runs; run < block->runs + block->run_count; run++) {
    const uk_convolution_arguments outputs = get_run_outputs(op, buffers, run);
    call.output_height = outputs.geometry.output_height, call.output_width = run->width;
    call.products = products + run->first_tile * call.product_tile_stride, call.mask = &block->mask[0][run->first_tile * call.output_tile];
    call.output = outputs.output + channel * sizeof(float);
    call.has_residual = outputs.has_residual, call.residual = outputs.residual + channel * sizeof(float);
    call.residual_row_stride = outputs.residual_row_stride, call.residual_pixel_stride = outputs.residual_pixel_stride;
    uk_call_kernel(&op->base, UK_WINOGRAD_OUTPUT_KERNEL, &state->output_choice, &call, (char*) block + state->kernel_scratch_offset);
  }
}

static void run_winograd_tasks(const uk_operator* base, const uk_buffers* buffers, size_t first, size_t end, void* scratch) {
  const uk_convolution_operator* op = (const uk_convolution_operator*) base;
  const uk_winograd_state* state = &op->states.winograd;
  tile_block* block = scratch;
  for (size_t task = first; task < end; task++) {
    const size_t channel = task % state->channel_block_count * state->block_channels;
    if (task == first || channel == 0) prepare_block(op, buffers, task / state->channel_block_count, channel == 0, block);
    if (block->tile_count) compute_outputs(op, buffers, channel, block);
  }
}

// The time for one image with tiles of `tile` by `tile` outputs, in multiply-adds.
static double estimate_time(const uk_convolution_operator* op, size_t tile) {
  const uk_window_geometry* geometry = &op->image.geometry;
  const double tile_count = (double) divide_up(geometry->output_height, tile) * (double) divide_up(geometry->output_width, tile);
  const double position_count = (double) ((tile + 2) * (tile + 2)), weight_count = (double) op->input_channels * (double) op->output_channels;
  // Reading a weight takes as long as 11 multiply-adds from main memory, and 5 from a cache of 16 MiB.
  const double read_time = position_count * weight_count * sizeof(float) > 16 << 20 ? 11 : 5;
  const double transform_time = 6 * (double) (op->input_channels + op->output_channels) + 200;
  return position_count * (weight_count * (tile_count > read_time ? tile_count : read_time) + tile_count * transform_time);
}

static bool choose_transforms(uk_convolution_operator* op, size_t tile) {
  uk_winograd_state* state = &op->states.winograd;
  const uk_convolution_arguments* image = &op->image;
  uk_winograd_arguments* shared = &state->arguments;
  shared->output_tile = shared->output_height = shared->output_width = tile, shared->size = tile + 2, shared->channels = op->input_channels;
  shared->input_height = image->geometry.input_height, shared->input_width = image->geometry.input_width;
  shared->input_row_stride = image->input_row_stride, shared->input_pixel_stride = image->input_pixel_stride;
  shared->output_row_stride = image->output_row_stride, shared->output_pixel_stride = image->output_pixel_stride;
  shared->magnitudes_stride = sizeof(((tile_block*) NULL)->magnitudes[0]), shared->mask_stride = sizeof(((tile_block*) NULL)->mask[0]);
  shared->tile_stride = uk_pad_stride(op->input_channels * sizeof(float));
  shared->position_stride = uk_pad_stride(MAX_BLOCK_TILES * shared->tile_stride);
  shared->product_tile_stride = state->block_channels * sizeof(float);
  shared->product_position_stride = uk_pad_stride(MAX_BLOCK_TILES * shared->product_tile_stride);
  state->magnitudes_choice = uk_choose_kernel(&op->base, UK_WINOGRAD_MAGNITUDES_KERNEL, shared);
  state->input_choice = uk_choose_kernel(&op->base, UK_WINOGRAD_INPUT_KERNEL, shared);
  uk_winograd_arguments output = *shared;
  output.channels = state->block_channels;
  state->output_choice = uk_choose_kernel(&op->base, UK_WINOGRAD_OUTPUT_KERNEL, &output);
  return state->magnitudes_choice.kernel && state->input_choice.kernel && state->output_choice.kernel;
}

static bool plan_winograd_tasks(uk_convolution_operator* op) {
  uk_winograd_state* state = &op->states.winograd;
  const uk_window_geometry* geometry = &op->image.geometry;
  const size_t tile = estimate_time(op, 2) < estimate_time(op, 4) ? 2 : 4, position_count = (tile + 2) * (tile + 2);
  const double pixel_count = (double) geometry->output_height * (double) geometry->output_width;
  const double direct_time = 9 * pixel_count * (double) op->input_channels * (double) op->output_channels;
  if (estimate_time(op, tile) > direct_time || !choose_transforms(op, tile)) return false;

  state->tile_row_count = divide_up(geometry->output_height, tile), state->tile_column_count = divide_up(geometry->output_width, tile);
  const size_t tile_count = op->batch * state->tile_row_count * state->tile_column_count;
  state->block_tiles = smaller(MAX_BLOCK_TILES, round_up(divide_up(tile_count, divide_up(tile_count, MAX_BLOCK_TILES)), state->arguments.row_tile));
  state->products_offset = TRANSFORMED_OFFSET + position_count * state->arguments.position_stride;
  state->kernel_scratch_offset = state->products_offset + position_count * state->arguments.product_position_stride;
  uk_plan* plan = &op->base.plan;
  const size_t transform_scratch_bytes = larger(state->input_choice.scratch_bytes, state->output_choice.scratch_bytes);
  plan->scratch_bytes = uk_add_sizes(state->kernel_scratch_offset, larger(transform_scratch_bytes, uk_plan_direct_fallback(op)));
  // The input transform's name shows the tile size.
  plan->choice = (uk_kernel_choice){state->input_choice.kernel, state->input_choice.name, 0};
  plan->task_count = divide_up(tile_count, state->block_tiles) * state->channel_block_count;
  plan->run_tasks = run_winograd_tasks;
  return true;
}

uk_convolution_algorithm uk_get_winograd_algorithm(void) {
  return (uk_convolution_algorithm){count_winograd_bytes, pack_winograd_weights, NULL, plan_winograd_tasks};
}
