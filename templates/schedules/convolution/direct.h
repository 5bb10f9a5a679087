// Convolution as a matrix product that reads its windows in place. It accepts every layer.
#ifndef UK_CONVOLUTION_DIRECT_H
#define UK_CONVOLUTION_DIRECT_H

typedef struct {
  // From create. The layout is that of one group; the panels of the groups follow one another.
  uk_panel_layout layout;
  const char* packed;
  size_t panel_bytes, group_panels, packing_row_tile;
  bool has_finite_weights;
  uk_kernel_choice packing_choice, choice;
  // A task is a rectangle of one image's outputs, in `block_panels` panels of each of `block_groups` groups.
  size_t block_height, block_width, block_panels, block_groups;
  size_t row_block_count, column_block_count, panel_block_count;
} uk_direct_state;

UK_INTERNAL uk_convolution_algorithm uk_get_direct_algorithm(void);
// For another algorithm's plan_tasks: prepares uk_convolve_directly, and returns the scratch bytes that it needs.
UK_INTERNAL size_t uk_plan_direct_fallback(uk_convolution_operator* op);
// Computes a block from uk_get_convolution_block, epilogue included.
UK_INTERNAL void uk_convolve_directly(const uk_convolution_operator* op, const uk_convolution_arguments* block, void* scratch);

#endif
