format: 1
operator: conv2d
doc: >-
  Convolves channels-last images, in UK_F32 or UK_QS8, and gives clamp(activation(sum + bias) + residual).
  It keeps a packed copy of `weights`. The input has `groups` times `group_input_channels` channels, and
  `groups` divides `output_channels`. `bias` and `weight_scales` are as for uk_create_linear. With UK_QS8,
  `activation` is UK_ACTIVATION_NONE or UK_ACTIVATION_RELU, and `residual` must be null. Strides are from
  pixel to pixel.
schedule: convolution

attributes:
  format: {type: format}
  window: {type: window, ignored: [ceil_mode, count_include_pad]}
  activation: {type: activation}
  groups: {type: size}
  output_channels: {type: size}
  group_input_channels: {type: size}
  weights: {type: array, shape: [output_channels, window.height, window.width, group_input_channels]}
  bias: {type: array, shape: [output_channels], optional: true}
  weight_scales: {type: scales, shape: [output_channels], optional: true}

sizes: [batch, height, width, input_stride, output_stride, residual_stride]
derived:
  output_height: uk_count_convolution_outputs(&window, true, height)
  output_width: uk_count_convolution_outputs(&window, false, width)
tensors:
  input: {in: [batch, height, width, groups * group_input_channels], strides: {width: input_stride}}
  output: {out: [batch, output_height, output_width, output_channels], strides: {output_width: output_stride}}
  residual: {in: [batch, output_height, output_width, output_channels], strides: {output_width: residual_stride}}

arguments:
  activation: activation
  min: format.min
  max: format.max
  input_zero_point: format.input.zero_point
  output_zero_point: format.output.zero_point

variants:
  - select: {format: f32}
    dtypes: {weights: float32, bias: float32}
    kernel: f32_convolution
    pack: f32_gemm_pack
    pointwise: f32_gemm_fused
    depthwise: f32_depthwise
    winograd_pack: f32_winograd_pack
    winograd_magnitudes: f32_winograd_magnitudes
    winograd_input: f32_winograd_input
    winograd_product: f32_winograd_product
    winograd_output: f32_winograd_output
  - select: {format: qs8}
    dtypes: {weights: int8, bias: int32}
    kernel: qs8_convolution
    pack: qs8_gemm_pack
    pointwise: qs8_gemm
    depthwise: qs8_depthwise
    exact_winograd: qs8_exact_winograd
    exact_winograd_pack: qs8_exact_winograd_pack

errors:
  create: with these weights and this bias, a sum could overflow 32 bits
  reshape: the padded input is smaller than the dilated window, or a size overflows

reference: conv2d.py
tests:
  - {window: 1, stride: 1, groups: 1, group_input_channels: 19, output_channels: 37, batch: 2, height: 5, width: 3, activation: relu}
  - {window: [7, 5], stride: 2, padding: [3, 2], groups: 1, group_input_channels: 3, output_channels: 20, batch: 2, height: 31, width: 40}
  # Several blocks of rows and of groups.
  - {window: 3, stride: [1, 2], dilation: 2, padding: same, groups: 3, group_input_channels: 90, output_channels: 51, batch: 2, height: 30, width: 9}
  # Several blocks of columns.
  - {window: [1, 3], stride: 1, padding: [0, 1], groups: 1, group_input_channels: 2, output_channels: 3, batch: 2, height: 3, width: 500, clamp: [-9, 9]}
  # Several blocks of panels.
  - {kernel: f32_convolution, window: 3, stride: 2, padding: 1, groups: 1, group_input_channels: 80, output_channels: 70, batch: 2, height: 7, width: 7, residual: true, activation: relu}
  - {kernel: f32_convolution, window: 1, stride: 1, groups: 1, group_input_channels: 3, output_channels: 9, batch: 2, height: 2, width: 5, residual: true, activation: silu}
  # Integer Winograd, in several blocks of rows and of channels.
  - {kernel: qs8_convolution, window: 3, stride: 1, padding: 1, groups: 1, group_input_channels: 9, output_channels: 70, batch: 2, height: 22, width: 39}
  # Depthwise: several blocks of rows; several blocks of columns; copies of the input, in several blocks; a depth multiplier.
  - {window: 3, stride: 1, padding: 1, groups: 150, group_input_channels: 1, output_channels: 150, batch: 2, height: 15, width: 37, activation: relu}
  - {window: [1, 5], stride: 2, padding: same, groups: 130, group_input_channels: 1, output_channels: 130, batch: 1, height: 1, width: 600}
  - {kernel: f32_convolution, window: 5, stride: 2, padding: [2, 7], groups: 256, group_input_channels: 1, output_channels: 256, batch: 1, height: 21, width: 19, residual: true}
  - {kernel: f32_convolution, window: 2, stride: 1, dilation: 2, groups: 5, group_input_channels: 1, output_channels: 15, batch: 2, height: 4, width: 9, residual: true, activation: silu}
  # Winograd: blocks of tiles that cross rows and images, and two blocks of channels; then tiles of 2 by 2.
  - {kernel: f32_convolution, window: 3, stride: 1, padding: 1, groups: 1, group_input_channels: 33, output_channels: 70, batch: 2, height: 15, width: 19, residual: true, activation: relu}
  - {kernel: f32_convolution, window: 3, stride: 1, padding: [0, 1], groups: 1, group_input_channels: 65, output_channels: 40, batch: 2, height: 4, width: 17}
