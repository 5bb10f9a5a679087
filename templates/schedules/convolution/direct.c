#include "schedules/convolution.h"

// The pixels of a task. Consecutive tasks in a column of one group run as one kernel call, so they can be small.
#define ROW_TILES_PER_TASK 16
// Wider rows are split too, for images of few rows.
#define MAX_BLOCK_WIDTH 480

// The kernel for one group of `image`.
static uk_kernel_choice choose_direct_kernel(uk_convolution_operator* op, uk_convolution_arguments* image) {
  image->input_channels /= op->groups, image->output_channels /= op->groups;
  return uk_choose_kernel(&op->base, UK_MAIN_KERNEL, image);
}

static size_t count_direct_bytes(uk_convolution_operator* op, const uk_layer_weights* layer) {
  uk_direct_state* state = &op->states.direct;
  uk_convolution_arguments group = op->image;
  (void) layer;
  if ((state->packing_choice = choose_direct_kernel(op, &group)).kernel == NULL) return 0;
  state->layout = (uk_panel_layout){group.output_channels, op->window.height * op->window.width * group.input_channels,
                                    op->base.variant->element_bytes[0], group.column_tile, group.depth_tile, group.a_offset};
  state->panel_bytes = uk_count_panel_bytes(&state->layout), state->group_panels = uk_count_panels(&state->layout);
  state->packing_row_tile = group.row_tile;
  size_t bytes;
  return uk_multiply_overflows(op->groups, state->group_panels * state->panel_bytes, &bytes) ? SIZE_MAX : bytes;
}

static uk_status pack_direct_weights(uk_convolution_operator* op, const uk_layer_weights* layer, void* packed) {
  uk_direct_state* state = &op->states.direct;
  uk_status status = uk_status_success;
  state->packed = packed;
  state->has_finite_weights = uk_is_quantized(op->format.datatype) || uk_are_finite(op->output_channels * state->layout.depth, layer->weights);
  for (size_t group = 0; group < op->groups && status == uk_status_success; group++) {
    status = uk_pack_panels(&op->base, &state->layout, layer, group * state->layout.columns, (char*) packed + group * state->group_panels * state->panel_bytes);
  }
  return status;
}

static void unpack_direct_weights(const uk_convolution_operator* op, const void* packed, void* weights) {
  const uk_direct_state* state = &op->states.direct;
  const uk_panel_layout* layout = &state->layout;
  for (size_t group = 0; group < op->groups; group++) {
    uk_unpack_panels(layout, (const char*) packed + group * state->group_panels * state->panel_bytes,
                     (char*) weights + group * layout->columns * layout->depth * layout->weight_bytes);
  }
}

// Computes `panel_count` panels from `panel` on, or as many as there are, in each group from `group` to `end_group`.
static void convolve_groups(const uk_convolution_operator* op, const uk_convolution_arguments* block, size_t group, size_t end_group,
                            size_t panel, size_t panel_count, void* scratch) {
  const uk_direct_state* state = &op->states.direct;
  const size_t element_bytes = op->base.variant->element_bytes[0], column = panel * state->layout.column_tile;
  uk_convolution_arguments call = *block;
  call.input_channels = op->input_channels / op->groups;
  call.output_channels = smaller(panel_count * state->layout.column_tile, state->layout.columns - column);
  call.skips_padding = state->has_finite_weights;
  for (; group < end_group; group++) {
    const size_t offset = (group * state->layout.columns + column) * element_bytes;
    call.input = block->input + group * call.input_channels * element_bytes;
    call.packed = state->packed + (group * state->group_panels + panel) * state->panel_bytes;
    call.output = block->output + offset, call.residual = block->residual + offset;
    uk_call_kernel(&op->base, UK_MAIN_KERNEL, &state->choice, &call, scratch);
  }
}

void uk_convolve_directly(const uk_convolution_operator* op, const uk_convolution_arguments* block, void* scratch) {
  const uk_direct_state* state = &op->states.direct;
  for (size_t panel = 0; panel < state->group_panels; panel += state->block_panels) {
    convolve_groups(op, block, 0, op->groups, panel, state->block_panels, scratch);
  }
}

// From the innermost, a task's index holds its row block, its column block, its image, its panels and its groups.
static void run_direct_tasks(const uk_operator* base, const uk_buffers* buffers, size_t task, size_t end, void* scratch) {
  const uk_convolution_operator* op = (const uk_convolution_operator*) base;
  const uk_direct_state* state = &op->states.direct;
  const uk_window_geometry* g = &op->image.geometry;
  while (task < end) {
    const size_t row_block = task % state->row_block_count, strip = task / state->row_block_count;
    // Several groups share the cache lines of a block, so their blocks stay small.
    const size_t task_count = state->block_groups > 1 ? 1 : smaller(state->row_block_count - row_block, end - task);
    const size_t y = row_block * state->block_height, x = strip % state->column_block_count * state->block_width;
    const size_t image = strip / state->column_block_count % op->batch, weight_block = strip / state->column_block_count / op->batch;
    const size_t group = weight_block / state->panel_block_count * state->block_groups;
    const size_t panel = weight_block % state->panel_block_count * state->block_panels, end_panel = panel + state->block_panels;
    uk_convolution_arguments block = uk_get_convolution_block(
        op, buffers, image, y, x, smaller(task_count * state->block_height, g->output_height - y), smaller(state->block_width, g->output_width - x));
    task += task_count;
    if (task % (op->batch * state->column_block_count * state->row_block_count) == 0 && end_panel < state->group_panels) {
      block.next_weight_bytes = smaller(state->block_panels, state->group_panels - end_panel) * state->panel_bytes;
    }
    convolve_groups(op, &block, group, smaller(group + state->block_groups, op->groups), panel, state->block_panels, scratch);
  }
}

// Chooses the kernel for the image, and the blocks of weights. Returns the row tile.
static size_t plan_direct_kernel(uk_convolution_operator* op) {
  uk_direct_state* state = &op->states.direct;
  const uk_panel_layout* layout = &state->layout;
  const size_t max_panels = larger(1, UK_WEIGHT_BLOCK_BYTES / state->panel_bytes);
  state->block_panels = divide_up(state->group_panels, divide_up(state->group_panels, max_panels));
  state->panel_block_count = divide_up(state->group_panels, state->block_panels);
  state->block_groups = smaller(op->groups, larger(1, max_panels / state->group_panels));
  uk_convolution_arguments group = op->image;
  state->choice = choose_direct_kernel(op, &group);
  const bool has_same_layout = group.column_tile == layout->column_tile && group.depth_tile == layout->depth_tile && group.a_offset == layout->a_offset;
  if (state->choice.kernel != NULL && has_same_layout) return group.row_tile;
  state->choice = state->packing_choice;
  return state->packing_row_tile;
}

size_t uk_plan_direct_fallback(uk_convolution_operator* op) {
  plan_direct_kernel(op);
  return op->states.direct.choice.scratch_bytes;
}

static bool plan_direct_tasks(uk_convolution_operator* op) {
  uk_direct_state* state = &op->states.direct;
  const uk_window_geometry* g = &op->image.geometry;
  const size_t row_tile = plan_direct_kernel(op);
  state->block_width = g->output_width > MAX_BLOCK_WIDTH ? round_up(MAX_BLOCK_WIDTH / 2, row_tile) : g->output_width;
  // A block is a whole number of tiles.
  state->block_height = divide_up(ROW_TILES_PER_TASK * row_tile, state->block_width);
  while (state->block_height * state->block_width % row_tile != 0) state->block_height++;
  state->row_block_count = divide_up(g->output_height, state->block_height);
  state->column_block_count = divide_up(g->output_width, state->block_width);
  uk_plan* plan = &op->base.plan;
  plan->choice = state->choice, plan->run_tasks = run_direct_tasks;
  plan->task_count = divide_up(op->groups, state->block_groups) * state->panel_block_count * op->batch * state->column_block_count * state->row_block_count;
  return true;
}

uk_convolution_algorithm uk_get_direct_algorithm(void) {
  return (uk_convolution_algorithm){count_direct_bytes, pack_direct_weights, unpack_direct_weights, plan_direct_tasks};
}
