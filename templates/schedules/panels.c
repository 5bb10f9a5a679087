#include "schedules/panels.h"

#include "quantization.h"

// Each column of a panel has a bias and, if quantized, a multiplier.
#define BIAS_BYTES 4
#define MULTIPLIER_BYTES 4

size_t uk_count_panel_bytes(const uk_panel_layout* layout) {
  const size_t header_bytes = layout->weight_bytes == 1 ? BIAS_BYTES + MULTIPLIER_BYTES : BIAS_BYTES;
  return layout->column_tile * (round_up(layout->depth, layout->depth_tile) * layout->weight_bytes + header_bytes);
}

bool uk_are_finite(size_t count, const float* values) {
  bool is_finite = true;
  for (size_t i = 0; i < count; i++) is_finite &= __builtin_fabsf(values[i]) < __builtin_inff();
  return is_finite;
}

bool uk_fold_activation(uk_format* format, uk_activation activation) {
  if (!uk_is_quantized(format->datatype) || activation == UK_ACTIVATION_NONE) return true;
  const float zero = (float) format->output.zero_point;
  if (format->min < zero) format->min = zero < format->max ? zero : format->max;
  return activation == UK_ACTIVATION_RELU;
}

uk_status uk_prepare_layer(uk_layer_weights* layer, const uk_format* format, size_t columns, size_t depth, const void* weights,
                           const void* bias, const float* weight_scales) {
  const bool is_quantized = uk_is_quantized(format->datatype);
  // A multiplier and a zero bias for each column.
  float* multipliers = uk_allocate_aligned(2 * columns * sizeof(float));
  *layer = (uk_layer_weights){weights, bias, multipliers, is_quantized ? format->input.zero_point : 0};
  if (multipliers == NULL) return uk_status_out_of_memory;
  if (bias == NULL) layer->bias = uk_fill_bytes(multipliers + columns, 0, columns * sizeof(float));
  const int8_t* value = weights;
  for (size_t n = 0; is_quantized && n < columns; n++) {
    const uk_quantization weight = {weight_scales ? weight_scales[n] : 1, 0};
    int64_t max_sum = ((const int32_t*) layer->bias)[n];
    max_sum = max_sum < 0 ? -max_sum : max_sum;
    for (size_t k = 0; k < depth; k++, value++) max_sum += 255 * (*value < 0 ? -*value : *value);
    if (max_sum > INT32_MAX || !uk_is_valid_quantization(UK_QS8, weight)) return uk_status_invalid_parameter;
    multipliers[n] = compute_quantized_multiplier((double) format->input.scale * (double) weight.scale, format->output.scale, 1);
  }
  return uk_status_success;
}

uk_status uk_pack_panels(uk_operator* op, const uk_panel_layout* layout, const uk_layer_weights* layer, size_t first_column, void* packed) {
  uk_pack_arguments pack = {layout->columns, layout->depth, (const char*) layer->weights + first_column * layout->depth * layout->weight_bytes,
                            (const char*) layer->bias + first_column * BIAS_BYTES, layer->multipliers + first_column,
                            layer->input_zero_point + (int32_t) layout->a_offset, layout->column_tile, layout->depth_tile, packed};
  const uk_kernel_choice choice = uk_choose_kernel(op, UK_PACK_KERNEL, &pack);
  if (choice.kernel == NULL) return uk_status_unsupported_hardware;
  uk_call_kernel(op, UK_PACK_KERNEL, &choice, &pack, NULL);
  return uk_status_success;
}

void uk_unpack_panels(const uk_panel_layout* layout, const void* packed, void* weights) {
  const size_t panel = layout->column_tile, group = layout->depth_tile, bytes = layout->weight_bytes, panel_bytes = uk_count_panel_bytes(layout);
  for (size_t n = 0; n < layout->columns; n++) {
    const char* column = (const char*) packed + n / panel * panel_bytes + BIAS_BYTES * panel + n % panel * group * bytes;
    for (size_t k = 0; k < layout->depth; k += group) {
      uk_copy_bytes((char*) weights + (n * layout->depth + k) * bytes, column + k * panel * bytes, smaller(group, layout->depth - k) * bytes);
    }
  }
}
