sources: [convolution, convolution/direct, convolution/pointwise, convolution/depthwise, convolution/winograd, convolution/exact_winograd, product, panels]
tensors: [{role: in, rank: 4}, {role: out, rank: 4}, {role: in, rank: 4, optional: true}]
create_arguments: [format, window, activation, groups, output_channels, group_input_channels, weights, bias, weight_scales]
roles:
  main:
    struct: convolution
    provided:
      [geometry, input_channels, output_channels, input, input_row_stride, input_pixel_stride, packed, output, output_row_stride,
       output_pixel_stride, has_residual, residual, residual_row_stride, residual_pixel_stride, skips_padding, next_weight_bytes]
    published: [row_tile, column_tile, depth_tile, a_offset]
  pack:
    struct: pack
    provided: [columns, depth, weights, bias, multipliers, zero_point, panel, group, destination]
    required: true
  exact_winograd:
    struct: convolution
    provided: [geometry, input_channels, output_channels, input, input_row_stride, input_pixel_stride, packed, output, output_row_stride, output_pixel_stride]
    published: [row_tile, column_tile]
  exact_winograd_pack:
    struct: exact_winograd_pack
    provided: [input_channels, output_channels, weights, bias, multipliers, zero_point, panel, destination]
  pointwise:
    struct: gemm
    provided: [rows, columns, depth, a, a_stride, packed, c, c_stride, has_residual, residual, residual_stride, next_weight_bytes]
    published: [row_tile, column_tile, depth_tile, a_offset]
  depthwise:
    struct: depthwise
    provided:
      [geometry, channels, depth_multiplier, input, input_row_stride, input_pixel_stride, weights, weights_stride, bias, multipliers,
       has_residual, residual, residual_row_stride, residual_pixel_stride, output, output_row_stride, output_pixel_stride]
    published: [row_tile, pixel_tile]
  winograd_pack:
    struct: winograd_pack
    provided: [columns, depth, weights, panel, destination]
  winograd_magnitudes:
    struct: winograd
    provided: [input_height, input_width, channels, input, input_row_stride, input_pixel_stride, magnitudes, magnitudes_stride]
  winograd_input:
    struct: winograd
    provided:
      [output_tile, tile_count, channels, input_height, input_width, top, left, input, input_row_stride, input_pixel_stride,
       transformed, position_stride, tile_stride]
  winograd_product:
    struct: winograd
    provided:
      [size, tile_count, panel_count, depth, transformed, position_stride, tile_stride, weights, weights_stride, products,
       product_position_stride, product_tile_stride]
    published: [row_tile, column_tile]
  winograd_output:
    struct: winograd
    provided:
      [output_tile, output_height, output_width, channels, products, product_position_stride, product_tile_stride, mask, mask_stride,
       bias, has_residual, residual, residual_row_stride, residual_pixel_stride, output, output_row_stride, output_pixel_stride]
