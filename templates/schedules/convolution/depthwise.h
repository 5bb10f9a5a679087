// Convolution in which each output channel reads one input channel. A task is a block of one image's outputs.
#ifndef UK_CONVOLUTION_DEPTHWISE_H
#define UK_CONVOLUTION_DEPTHWISE_H

// Strides are in bytes.
typedef struct {
  uk_window_geometry geometry;
  size_t channels, depth_multiplier;
  const char* input;
  size_t input_row_stride, input_pixel_stride;
  const void* weights;
  size_t weights_stride;
  const void *bias, *multipliers;
  size_t has_residual;
  const char* residual;
  size_t residual_row_stride, residual_pixel_stride;
  char* output;
  size_t output_row_stride, output_pixel_stride;
  size_t row_tile, pixel_tile;  // Published by the kernel.
} uk_depthwise_arguments;

typedef struct {
  size_t block_height, block_width, block_channels, row_block_count, column_block_count, channel_block_count;
  size_t copy_row_stride;  // Of the copy of a block's input in the scratch, or 0 if kernels read the input in place.
} uk_depthwise_state;

UK_INTERNAL uk_convolution_algorithm uk_get_depthwise_algorithm(void);

#endif
