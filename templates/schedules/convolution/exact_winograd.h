// 3x3 int8 convolution at stride 1 by F(4x4, 3x3) in integers, which gives the bits of direct convolution. A task
// is some rows of tiles of one image, times a block of output channels.
#ifndef UK_CONVOLUTION_EXACT_WINOGRAD_H
#define UK_CONVOLUTION_EXACT_WINOGRAD_H

typedef struct {
  size_t input_channels, output_channels;
  const void *weights, *bias, *multipliers;
  int32_t zero_point;
  size_t panel;
  void* destination;
} uk_exact_winograd_pack_arguments;

typedef struct {
  uk_kernel_choice choice;
  size_t row_tile, column_tile, panel_bytes;
  size_t block_height, row_block_count, channel_block_count;
} uk_exact_winograd_state;

UK_INTERNAL uk_convolution_algorithm uk_get_exact_winograd_algorithm(void);

#endif
