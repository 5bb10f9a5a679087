#include "schedules/convolution.h"

#include "schedules/axes.h"

size_t uk_count_convolution_outputs(const uk_window* window, bool is_vertical, size_t input_size) {
  // A window may hold only padding.
  uk_window counted = *window;
  counted.count_include_pad = true;
  const window_axis axis = layout_axis(&counted, is_vertical, input_size);
  const uint64_t padding = is_vertical ? (uint64_t) window->padding_top + window->padding_bottom : (uint64_t) window->padding_left + window->padding_right;
  return window->same_padding || input_size + padding >= get_window_extent(&axis) ? axis.output_count : 0;
}

static uk_window_geometry layout_geometry(const uk_window* window, size_t height, size_t width) {
  uk_window counted = *window;
  counted.count_include_pad = true;
  const window_axis y = layout_axis(&counted, true, height), x = layout_axis(&counted, false, width);
  return (uk_window_geometry){height, width, y.output_count, x.output_count, y.window, x.window, y.stride, x.stride, y.dilation, x.dilation, y.start, x.start, 0, 0};
}

// The arguments from which algorithms choose their layouts, before any image is known.
static uk_convolution_arguments make_single_pixel_image(const uk_convolution_operator* op) {
  const size_t input_bytes = op->input_channels * op->base.variant->element_bytes[0], output_bytes = op->output_channels * op->base.variant->element_bytes[1];
  uk_convolution_arguments image = {layout_geometry(&op->window, 1, 1), op->input_channels, op->output_channels, NULL, input_bytes, .input_pixel_stride = input_bytes};
  image.geometry.output_height = image.geometry.output_width = 1;
  image.output_row_stride = image.output_pixel_stride = image.residual_row_stride = image.residual_pixel_stride = output_bytes;
  return image;
}

static void unpack_convolution_weights(const uk_operator* base, void* weights) {
  const uk_convolution_operator* op = (const uk_convolution_operator*) base;
  const uk_convolution_algorithm algorithms[] = UK_CONVOLUTION_ALGORITHMS;
  size_t index = UK_CONVOLUTION_ALGORITHM_COUNT - 1;
  while (op->packed_weights[index] == NULL) index--;
  algorithms[index].unpack_weights(op, op->packed_weights[index], weights);
}

static uk_status pack_convolution_weights(uk_convolution_operator* op, const uk_layer_weights* layer) {
  const uk_convolution_algorithm algorithms[] = UK_CONVOLUTION_ALGORITHMS;
  size_t offsets[UK_CONVOLUTION_ALGORITHM_COUNT] = {0}, total_bytes = UK_ALIGNMENT;
  bool is_complete = false;
  for (size_t i = 0; i < UK_CONVOLUTION_ALGORITHM_COUNT && !is_complete; i++) {
    const size_t bytes = algorithms[i].count_packed_bytes(op, layer);
    if (bytes == 0) continue;
    offsets[i] = total_bytes, total_bytes = round_up(uk_add_sizes(total_bytes, bytes), UK_ALIGNMENT);
    is_complete = algorithms[i].unpack_weights != NULL;
  }
  if (!is_complete) return uk_status_unsupported_hardware;
  if (total_bytes >= PTRDIFF_MAX || (op->base.constants = uk_allocate_aligned(total_bytes)) == NULL) return uk_status_out_of_memory;
  *op->base.constants = (uk_constants){0, unpack_convolution_weights};
  uk_status status = uk_status_success;
  for (size_t i = 0; i < UK_CONVOLUTION_ALGORITHM_COUNT && status == uk_status_success; i++) {
    if (offsets[i] == 0) continue;
    char* packed = (char*) op->base.constants + offsets[i];
    op->packed_weights[i] = packed, status = algorithms[i].pack_weights(op, layer, packed);
  }
  return status;
}

uk_status uk_create_convolution_constants(uk_convolution_operator* op, uk_format* format, const uk_window* window, uk_activation activation,
                                          size_t groups, size_t output_channels, size_t group_input_channels, const void* weights,
                                          const void* bias, const float* weight_scales) {
  size_t depth;
  if (uk_multiply_overflows(window->height, window->width, &depth) || uk_multiply_overflows(depth, group_input_channels, &depth) ||
      !uk_is_valid_layer_size(output_channels, depth) || groups == 0 || output_channels % groups != 0 || !uk_fold_activation(format, activation)) {
    return uk_status_invalid_parameter;
  }
  op->base.isas = uk_usable_isas();
  op->format = *format, op->window = *window;
  op->input_channels = groups * group_input_channels, op->output_channels = output_channels, op->groups = groups;
  op->image = make_single_pixel_image(op);
  uk_layer_weights layer;
  uk_status status = uk_prepare_layer(&layer, format, output_channels, depth, weights, bias, weight_scales);
  if (status == uk_status_success) status = pack_convolution_weights(op, &layer);
  uk_release_layer(&layer);
  return status;
}

uk_convolution_arguments uk_get_convolution_block(const uk_convolution_operator* op, const uk_buffers* buffers, size_t image, size_t y, size_t x,
                                                  size_t height, size_t width) {
  uk_convolution_arguments block = op->image;
  uk_window_geometry* g = &block.geometry;
  const size_t row = image * g->output_height + y;
  block.input = (const char*) buffers->tensors[0] + image * g->input_height * block.input_row_stride;
  block.output = (char*) buffers->tensors[1] + row * block.output_row_stride + x * block.output_pixel_stride;
  block.packed = op->packed, block.has_residual = buffers->tensors[2] != NULL;
  if (block.has_residual) {
    block.residual = (const char*) buffers->tensors[2] + row * block.residual_row_stride + x * block.residual_pixel_stride;
  } else {
    block.residual = block.output, block.residual_row_stride = block.output_row_stride, block.residual_pixel_stride = block.output_pixel_stride;
  }
  g->top += (ptrdiff_t) (y * g->stride_height), g->left += (ptrdiff_t) (x * g->stride_width);
  g->output_height = height, g->output_width = width;
  return block;
}

void uk_plan_convolution(uk_convolution_operator* op) {
  const uk_tensor *input = uk_get_tensors(&op->base), *output = input + 1, *residual = input + 2;
  const uk_window_geometry g = layout_geometry(&op->window, input->shape[1], input->shape[2]);
  op->batch = input->shape[0];
  op->image = (uk_convolution_arguments){g, op->input_channels, op->output_channels, NULL, input->strides[1], input->strides[2],
                                         .residual_row_stride = residual->strides[1], .residual_pixel_stride = residual->strides[2],
                                         .output_row_stride = output->strides[1], .output_pixel_stride = output->strides[2]};
  uk_plan* plan = &op->base.plan;
  plan->output_height = g.output_height, plan->output_width = g.output_width;
  uk_refuse_quantized_residual(plan, &op->format);
  // Two products take about as long as moving one element, and each output is moved too.
  const double depth = (double) (g.window_height * g.window_width * (op->input_channels / op->groups));
  plan->cost = (double) (op->batch * g.output_height * g.output_width * op->output_channels * op->base.variant->element_bytes[0]) * (depth / 2 + 2);
  const uk_convolution_algorithm algorithms[] = UK_CONVOLUTION_ALGORITHMS;
  for (size_t i = 0; i < UK_CONVOLUTION_ALGORITHM_COUNT; i++) {
    if ((op->packed = op->packed_weights[i]) != NULL && algorithms[i].plan_tasks(op)) return;
  }
}
