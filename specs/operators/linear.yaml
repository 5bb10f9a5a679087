format: 1
operator: linear
doc: >-
  A fully connected layer, in UK_F32 or UK_QS8. It keeps a packed copy of `weights`. `bias` is null,
  or has a float, for UK_QS8 an int32_t, for each output channel. `weight_scales` is for UK_QS8: null,
  or one for each output channel. Weights whose sums could exceed 32 bits are refused.
schedule: gemm

attributes:
  format: {type: format}
  output_channels: {type: size}
  input_channels: {type: size}
  weights: {type: array, shape: [output_channels, input_channels]}
  bias: {type: array, shape: [output_channels], optional: true}
  weight_scales: {type: scales, shape: [output_channels], optional: true}

sizes: [batch, input_stride, output_stride]
flattened: batch
tensors:
  input: {in: [batch, input_channels], strides: {batch: input_stride}}
  output: {out: [batch, output_channels], strides: {batch: output_stride}}

arguments: {min: format.min, max: format.max, output_zero_point: format.output.zero_point}

variants:
  - {select: {format: f32}, kernel: f32_gemm, pack: f32_gemm_pack, dtypes: {weights: float32, bias: float32}}
  - {select: {format: qs8}, kernel: qs8_gemm, pack: qs8_gemm_pack, dtypes: {weights: int8, bias: int32}}

errors:
  create: with these weights and this bias, a sum could overflow 32 bits

reference: linear.py
tests:
  - {batch: 13, output_channels: 37, input_channels: 71}
  # Several blocks of rows and of panels.
  - {batch: 51, output_channels: 300, input_channels: 600, clamp: [-100, 100]}
