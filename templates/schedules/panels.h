// The weights of a layer: their validation, and their packing into the panels that a GEMM tile reads.
#ifndef UK_PANELS_H
#define UK_PANELS_H

#include "runtime/operator.h"

// Packed weights that stay in the L2 cache while rows are multiplied by them.
#define UK_WEIGHT_BLOCK_BYTES (160 << 10)

// What create was given. It is valid until uk_release_layer.
typedef struct {
  const void* weights;       // [columns, depth]
  const void* bias;          // A float, or for int8 an int32_t, for each column. Never null.
  const float* multipliers;  // For int8, input scale times weight scale over output scale. No sum exceeds 32 bits.
  int32_t input_zero_point;
} uk_layer_weights;

typedef struct {
  size_t columns, depth;
  const void *weights, *bias, *multipliers;
  int32_t zero_point;
  size_t panel, group;
  void* destination;
} uk_pack_arguments;

// A panel holds `column_tile` biases, the weights as [depth / depth_tile, column_tile, depth_tile], and for
// int8 the multipliers. The last three fields are published by the kernel that reads it.
typedef struct {
  size_t columns, depth, weight_bytes, column_tile, depth_tile, a_offset;
} uk_panel_layout;

// False if a size is 0, or the packed weights could overflow a size.
static inline bool uk_is_valid_layer_size(size_t columns, size_t depth) {
  // The margins cover the padding of the weights to whole panels.
  return columns && depth && (columns | depth) <= INT32_MAX && (uint64_t) (columns + 1024) * (depth + 16) <= PTRDIFF_MAX / 4;
}

static inline size_t uk_count_panels(const uk_panel_layout* layout) { return divide_up(layout->columns, layout->column_tile); }
UK_INTERNAL size_t uk_count_panel_bytes(const uk_panel_layout* layout);

UK_INTERNAL bool uk_are_finite(size_t count, const float* values);

// A quantized layer takes relu as a clamp at the output's zero point. False for any other activation on one.
UK_INTERNAL bool uk_fold_activation(uk_format* format, uk_activation activation);
// A layer's third tensor is its residual.
static inline void uk_refuse_quantized_residual(uk_plan* plan, const uk_format* format) {
  if (uk_is_quantized(format->datatype)) plan->unsupported_tensors = 1u << 2;
}

// Fails if a scale is invalid, or an int8 sum could exceed 32 bits. Call uk_release_layer in either case.
UK_INTERNAL uk_status uk_prepare_layer(uk_layer_weights* layer, const uk_format* format, size_t columns, size_t depth,
                                       const void* weights, const void* bias, const float* weight_scales);
static inline void uk_release_layer(uk_layer_weights* layer) { uk_free_aligned((void*) layer->multipliers); }

// Packs the layout's columns, from `first_column` of the layer on, with the operator's `pack` kernel.
UK_INTERNAL uk_status uk_pack_panels(uk_operator* op, const uk_panel_layout* layout, const uk_layer_weights* layer, size_t first_column, void* packed);
UK_INTERNAL void uk_unpack_panels(const uk_panel_layout* layout, const void* packed, void* weights);

#endif
