format: 1
operator: global_average_pool
doc: Averages all pixels of each image. Strides are from pixel to pixel in the input, and from image to image in the output.
schedule: reduction

attributes:
  format: {type: format}

reshape: global_pool
sizes: [batch, width, channels, input_stride, output_stride]
flattened: width
tensors:
  input: {in: [batch, width, channels], strides: {width: input_stride}}
  output: {out: [batch, channels], strides: {batch: output_stride}}

arguments:
  multiplier: >-
    uk_is_quantized(format.datatype)
    ? (double) compute_quantized_multiplier(format.input.scale, format.output.scale, (double) width)
    : 1 / (double) width
  min: format.min
  max: format.max
  # A kernel accepts only as many rows as keep this within 32 bits.
  bias: (uint32_t) width * (uint32_t) -format.input.zero_point
  output_zero_point: format.output.zero_point

variants:
  - {select: {format: f32}, kernel: f32_gavgpool, sum: f32_rowsum}
  - {select: {format: f16}, kernel: f16_gavgpool, sum: f16_rowsum, narrow: f32_f16_vcvt}
  - {select: {format: qu8}, kernel: qu8_gavgpool, sum: qu8_rowsum}
  - {select: {format: qs8}, kernel: qs8_gavgpool, sum: qs8_rowsum}

errors:
  reshape: there is no pixel to average

reference: pooling.py
tests:
  - {batch: 2, width: 7, channels: 2100}
  - {batch: 3, width: 300, channels: 3, clamp: [0, 100]}
  # Several blocks of rows.
  - {batch: 2, width: 12500, channels: 64}
