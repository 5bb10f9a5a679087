#include "schedules/convolution.h"

// The kernel recovers sums below 2^25, and an input is at most 2^7.
#define EXACT_WEIGHT_SUM_LIMIT (1 << 18)
// With fewer input or output channels, the transforms cost more than they save.
#define EXACT_MIN_CHANNELS 8
#define EXACT_TILES_PER_TASK 48
#define EXACT_PANELS_PER_TASK 4

static bool has_small_weight_sums(const uk_convolution_operator* op, const int8_t* weights) {
  for (size_t channel = 0; channel < op->output_channels; channel++) {
    uint64_t sum = 0;
    for (size_t k = 0; k < 9 * op->input_channels; k++, weights++) sum += (uint64_t) (*weights < 0 ? -*weights : *weights);
    if (sum >= EXACT_WEIGHT_SUM_LIMIT) return false;
  }
  return true;
}

static size_t count_exact_winograd_bytes(uk_convolution_operator* op, const uk_layer_weights* layer) {
  uk_exact_winograd_state* state = &op->states.exact_winograd;
  if (op->base.variant->kernels[UK_EXACT_WINOGRAD_KERNEL].choose == NULL || op->groups != 1) return 0;
  // Dispatch refuses other windows. Direct kernels with byte dot products have a larger depth_tile, and are as fast.
  uk_convolution_arguments direct = op->image, call = op->image;
  uk_choose_kernel(&op->base, UK_MAIN_KERNEL, &direct);
  state->choice = uk_choose_kernel(&op->base, UK_EXACT_WINOGRAD_KERNEL, &call);
  if (state->choice.kernel == NULL || direct.depth_tile > 2) return 0;
  if (smaller(op->input_channels, op->output_channels) < EXACT_MIN_CHANNELS || !has_small_weight_sums(op, layer->weights)) return 0;
  state->row_tile = call.row_tile, state->column_tile = call.column_tile;
  state->panel_bytes = call.column_tile * sizeof(uint32_t) * (2 + 36 * divide_up(op->input_channels, 2));
  size_t bytes;
  return uk_multiply_overflows(divide_up(op->output_channels, call.column_tile), state->panel_bytes, &bytes) ? 0 : bytes;
}

static uk_status pack_exact_winograd_weights(uk_convolution_operator* op, const uk_layer_weights* layer, void* packed) {
  uk_exact_winograd_pack_arguments pack = {op->input_channels, op->output_channels, layer->weights, layer->bias, layer->multipliers,
                                           layer->input_zero_point, op->states.exact_winograd.column_tile, packed};
  const uk_kernel_choice choice = uk_choose_kernel(&op->base, UK_EXACT_WINOGRAD_PACK_KERNEL, &pack);
  if (choice.kernel == NULL) return uk_status_unsupported_hardware;
  uk_call_kernel(&op->base, UK_EXACT_WINOGRAD_PACK_KERNEL, &choice, &pack, NULL);
  return uk_status_success;
}

static void run_exact_winograd_tasks(const uk_operator* base, const uk_buffers* buffers, size_t task, size_t end, void* scratch) {
  const uk_convolution_operator* op = (const uk_convolution_operator*) base;
  const uk_exact_winograd_state* state = &op->states.exact_winograd;
  const uk_window_geometry* g = &op->image.geometry;
  while (task < end) {
    // Consecutive tasks on the same pixels are one kernel call, which transforms their inputs once.
    const size_t channel_block = task % state->channel_block_count, task_count = smaller(state->channel_block_count - channel_block, end - task);
    const size_t row_block = task / state->channel_block_count, y = row_block % state->row_block_count * state->block_height;
    const size_t panel = channel_block * EXACT_PANELS_PER_TASK, channel = panel * state->column_tile;
    uk_convolution_arguments block =
        uk_get_convolution_block(op, buffers, row_block / state->row_block_count, y, 0, smaller(state->block_height, g->output_height - y), g->output_width);
    block.output_channels = smaller(task_count * EXACT_PANELS_PER_TASK * state->column_tile, op->output_channels - channel);
    block.packed = (const char*) op->packed + panel * state->panel_bytes, block.output += channel;
    uk_call_kernel(base, UK_EXACT_WINOGRAD_KERNEL, &state->choice, &block, scratch);
    task += task_count;
  }
}

static bool plan_exact_winograd_tasks(uk_convolution_operator* op) {
  uk_exact_winograd_state* state = &op->states.exact_winograd;
  const uk_window_geometry* g = &op->image.geometry;
  const size_t tile_columns = divide_up(g->output_width, 4), tile_count = divide_up(g->output_height, 4) * tile_columns;
  // A tile's 36 products and its transforms take as long as 6 direct outputs. Reading the weights takes as long as 8 tiles.
  if (larger(round_up(tile_count, state->row_tile), 8) > g->output_height * g->output_width / 6) return false;
  state->block_height = 4 * divide_up(EXACT_TILES_PER_TASK, tile_columns);
  state->row_block_count = divide_up(g->output_height, state->block_height);
  state->channel_block_count = divide_up(op->output_channels, EXACT_PANELS_PER_TASK * state->column_tile);
  uk_plan* plan = &op->base.plan;
  plan->choice = state->choice, plan->run_tasks = run_exact_winograd_tasks;
  plan->task_count = op->batch * state->row_block_count * state->channel_block_count;
  return true;
}

uk_convolution_algorithm uk_get_exact_winograd_algorithm(void) {
  return (uk_convolution_algorithm){count_exact_winograd_bytes, pack_exact_winograd_weights, NULL, plan_exact_winograd_tasks};
}
