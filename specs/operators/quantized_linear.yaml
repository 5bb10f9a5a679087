format: 1
operator: quantized_linear
doc: >-
  A fully connected UK_F32 layer with block-quantized weights: clamp(activation(product + bias) + residual).
  A weight is an int8_t of `weights`, from -8 to 7 for UK_QB4, times a finite float of `scales`. Each output channel
  has one scale for each 32 input channels, so `block_count` is input_channels / 32, rounded up. `bias` is null, or has
  a float for each output channel. The layer keeps a packed copy, with f16 scales if those are exact.
  uk_copy_weights writes `weights` followed by `scales`.
schedule: block_gemm

attributes:
  format: {type: format, ignored: [input, output]}
  activation: {type: activation}
  block_format: {type: enum}
  output_channels: {type: size}
  input_channels: {type: size}
  block_count: {type: size}
  weights: {type: array, shape: [output_channels, input_channels]}
  scales: {type: array, shape: [output_channels, block_count]}
  bias: {type: array, shape: [output_channels], optional: true}

sizes: [batch, input_stride, output_stride, residual_stride]
flattened: batch
tensors:
  input: {in: [batch, input_channels], strides: {batch: input_stride}}
  output: {out: [batch, output_channels], strides: {batch: output_stride}}
  residual: {in: [batch, output_channels], strides: {batch: residual_stride}}

arguments: {activation: activation, min: format.min, max: format.max}

variants:
  - select: {format: f32, block_format: qb4}
    kernel: qb4_block_gemm
    pack: qb4_block_gemm_pack
    quantize: f32_block_quantize
    dtypes: &dtypes {weights: int8, scales: float32, bias: float32}
  - select: {format: f32, block_format: qb8}
    kernel: qb8_block_gemm
    pack: qb8_block_gemm_pack
    quantize: f32_block_quantize
    dtypes: *dtypes

errors:
  create: the scales must be finite, and 4-bit values must lie in [-8, 7]

reference: quantized_linear.py
tests:
  - {batch: 13, output_channels: 37, input_channels: 71, block_count: 3, activation: silu, residual: true}
  # Several blocks of rows and of columns.
  - {batch: 70, output_channels: 300, input_channels: 128, block_count: 4, clamp: [-100, 100]}
