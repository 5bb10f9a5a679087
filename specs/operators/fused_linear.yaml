format: 1
operator: fused_linear
doc: >-
  A fully connected layer that gives clamp(activation(product + bias) + residual), and is otherwise as
  uk_create_linear. With UK_F32, `weight_datatype` is UK_F32, UK_F16 or UK_BF16. With UK_QS8 it is UK_QS8,
  `activation` is UK_ACTIVATION_NONE or UK_ACTIVATION_RELU, and `residual` must be null.
schedule: fused_gemm

attributes:
  format: {type: format}
  weight_datatype: {type: datatype}
  activation: {type: activation}
  output_channels: {type: size}
  input_channels: {type: size}
  weights: {type: array, shape: [output_channels, input_channels]}
  bias: {type: array, shape: [output_channels], optional: true}
  weight_scales: {type: scales, shape: [output_channels], optional: true}

sizes: [batch, input_stride, output_stride, residual_stride]
flattened: batch
tensors:
  input: {in: [batch, input_channels], strides: {batch: input_stride}}
  output: {out: [batch, output_channels], strides: {batch: output_stride}}
  residual: {in: [batch, output_channels], strides: {batch: residual_stride}}

arguments: {activation: activation, min: format.min, max: format.max, output_zero_point: format.output.zero_point}

variants:
  - {select: {format: f32, weight_datatype: f32}, kernel: f32_gemm_fused, pack: f32_gemm_pack, dtypes: {weights: float32, bias: float32}}
  - {select: {format: f32, weight_datatype: f16}, kernel: f16_half_gemm_fused, pack: f16_half_gemm_pack, dtypes: {weights: float16, bias: float32}}
  - {select: {format: f32, weight_datatype: bf16}, kernel: bf16_half_gemm_fused, pack: bf16_half_gemm_pack, dtypes: {weights: bfloat16, bias: float32}}
  - {select: {format: qs8, weight_datatype: qs8}, kernel: qs8_gemm, pack: qs8_gemm_pack, dtypes: {weights: int8, bias: int32}}

errors:
  create: with these weights and this bias, a sum could overflow 32 bits

reference: linear.py
tests:
  - {batch: 13, output_channels: 37, input_channels: 71, activation: relu}
  # Several blocks of rows and of panels.
  - {kernel: f32_gemm_fused, batch: 51, output_channels: 300, input_channels: 600, residual: true, clamp: [-100, 100]}
  - {kernel: f32_gemm_fused, batch: 8, output_channels: 20, input_channels: 3, activation: tanh, residual: true}
