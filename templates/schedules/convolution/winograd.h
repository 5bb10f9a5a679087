// 3x3 convolution at stride 1 by F(4x4, 3x3) or F(2x2, 3x3). A task is a block of tiles times a block of
// output channels. Tiles whose inputs would make it inaccurate are computed directly.
#ifndef UK_CONVOLUTION_WINOGRAD_H
#define UK_CONVOLUTION_WINOGRAD_H

typedef struct {
  size_t columns, depth;
  const float* weights;
  size_t panel;
  float* destination;
} uk_winograd_pack_arguments;

// The other kernels each read some of these. Strides are in bytes.
typedef struct {
  size_t output_tile, size;  // A tile has `size` by `size` inputs, and as many positions.
  size_t tile_count, channels, depth, panel_count;
  size_t input_height, input_width;
  ptrdiff_t top, left;
  const char* input;
  size_t input_row_stride, input_pixel_stride;
  float* magnitudes;
  size_t magnitudes_stride;
  char* transformed;
  size_t position_stride, tile_stride;
  const float* weights;
  size_t weights_stride;
  char* products;
  size_t product_position_stride, product_tile_stride;
  const float* mask;
  size_t mask_stride;
  const float* bias;
  size_t output_height, output_width, has_residual;
  const char* residual;
  size_t residual_row_stride, residual_pixel_stride;
  char* output;
  size_t output_row_stride, output_pixel_stride;
  size_t row_tile, column_tile;  // Published by the product kernel.
} uk_winograd_arguments;

typedef struct {
  uk_kernel_choice magnitudes_choice, input_choice, product_choice, output_choice;
  uk_winograd_arguments arguments;  // Those that every call shares.
  size_t block_channels, channel_block_count;
  size_t tile_row_count, tile_column_count, block_tiles;
  size_t products_offset, kernel_scratch_offset;  // In a worker's scratch.
} uk_winograd_state;

UK_INTERNAL uk_convolution_algorithm uk_get_winograd_algorithm(void);

#endif
