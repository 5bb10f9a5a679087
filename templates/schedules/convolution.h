// Convolves [batch, height, width, channels]. Each algorithm is a module in convolution/, listed in
// convolution/algorithms.h. This file's source validates, owns the packed weights, and selects a module.
#ifndef UK_CONVOLUTION_H
#define UK_CONVOLUTION_H

#include "schedules/panels.h"
#include "ukgen/operators.h"

// One rectangle of one image's outputs. Strides are in bytes.
typedef struct {
  uk_window_geometry geometry;  // counted_height and counted_width are 0.
  size_t input_channels, output_channels;
  const char* input;  // The image's first pixel; geometry.top and geometry.left locate the windows.
  size_t input_row_stride, input_pixel_stride;
  const void* packed;
  size_t has_residual;
  const char* residual;  // Without one, it and its strides are the output's, so it is never null.
  size_t residual_row_stride, residual_pixel_stride;
  char* output;
  size_t output_row_stride, output_pixel_stride;
  size_t skips_padding, next_weight_bytes;             // For the direct kernels.
  size_t row_tile, column_tile, depth_tile, a_offset;  // For a kernel to publish.
} uk_convolution_arguments;

typedef struct uk_convolution_operator uk_convolution_operator;

typedef struct {
  // At create: the bytes of this algorithm's packed weights, or 0 if it does not accept the layer.
  size_t (*count_packed_bytes)(uk_convolution_operator* op, const uk_layer_weights* layer);
  // At create, if it accepted. `packed` is aligned to UK_ALIGNMENT. A column of `layer` is an output
  // channel, and its depth [window.height, window.width, input_channels / groups].
  uk_status (*pack_weights)(uk_convolution_operator* op, const uk_layer_weights* layer, void* packed);
  // Recovers the exact weights. An algorithm that has this must plan every shape, and those after it in
  // the list pack nothing. One that has none, such as Winograd, relies on a later one.
  void (*unpack_weights)(const uk_convolution_operator* op, const void* packed, void* weights);
  // At reshape, with `op->image` set and `op->packed` at its weights: false leaves the shape to the next
  // algorithm. Otherwise it sets choice, task_count, run_tasks and any scratch_bytes of op->base.plan.
  // The result must not depend on `op->batch`, nor the workspace grow with it.
  bool (*plan_tasks)(uk_convolution_operator* op);
} uk_convolution_algorithm;

#include "schedules/convolution/algorithms.h"

struct uk_convolution_operator {
  uk_operator base;
  // From create. Channel counts are totals over the groups.
  uk_format format;
  uk_window window;
  size_t input_channels, output_channels, groups;
  const void* packed_weights[UK_CONVOLUTION_ALGORITHM_COUNT];  // Null where an algorithm packed nothing.
  // From reshape.
  size_t batch;
  uk_convolution_arguments image;  // One whole image with all its channels, without the pointers. At create, one of a single output pixel.
  const void* packed;              // Of the selected algorithm.
  uk_convolution_states states;
};

// Folds a quantized layer's relu into `format`.
UK_INTERNAL uk_status uk_create_convolution_constants(uk_convolution_operator* op, uk_format* format, const uk_window* window, uk_activation activation,
                                                      size_t groups, size_t output_channels, size_t group_input_channels, const void* weights,
                                                      const void* bias, const float* weight_scales);
// The output's height or width; 0 if a size overflows, or the padded input is smaller than the dilated window.
UK_INTERNAL size_t uk_count_convolution_outputs(const uk_window* window, bool is_vertical, size_t input_size);
UK_INTERNAL void uk_plan_convolution(uk_convolution_operator* op);

// The outputs of `height` rows and `width` columns from (y, x) of one image, with all channels.
UK_INTERNAL uk_convolution_arguments uk_get_convolution_block(const uk_convolution_operator* op, const uk_buffers* buffers, size_t image,
                                                              size_t y, size_t x, size_t height, size_t width);

#endif
