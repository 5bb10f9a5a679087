#include "schedules/convolution.h"

static size_t count_pointwise_bytes(uk_convolution_operator* op, const uk_layer_weights* layer) {
  const uk_window* w = &op->window;
  const bool is_pointwise = (w->height | w->width | w->stride_height | w->stride_width | op->groups) == 1 &&
                            (w->padding_top | w->padding_bottom | w->padding_left | w->padding_right) == 0;
  (void) layer;
  if (!is_pointwise || op->base.variant->kernels[UK_POINTWISE_KERNEL].choose == NULL) return 0;
  return uk_init_product(&op->base, &op->states.pointwise, UK_POINTWISE_KERNEL, op->output_channels, op->input_channels, op->base.variant->element_bytes[0]);
}

static uk_status pack_pointwise_weights(uk_convolution_operator* op, const uk_layer_weights* layer, void* packed) {
  return uk_pack_panels(&op->base, &op->states.pointwise.layout, layer, 0, packed);
}

static void unpack_pointwise_weights(const uk_convolution_operator* op, const void* packed, void* weights) {
  uk_unpack_panels(&op->states.pointwise.layout, packed, weights);
}

static void run_pointwise_tasks(const uk_operator* base, const uk_buffers* buffers, size_t first, size_t end, void* scratch) {
  const uk_convolution_operator* op = (const uk_convolution_operator*) base;
  uk_run_product(base, &op->states.pointwise, op->packed, buffers, first, end, scratch);
}

static bool plan_pointwise_tasks(uk_convolution_operator* op) {
  uk_plan_product(&op->base, &op->states.pointwise);
  op->base.plan.run_tasks = run_pointwise_tasks;
  return true;
}

uk_convolution_algorithm uk_get_pointwise_algorithm(void) {
  return (uk_convolution_algorithm){count_pointwise_bytes, pack_pointwise_weights, unpack_pointwise_weights, plan_pointwise_tasks};
}
