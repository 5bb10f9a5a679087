format: 1
operator: average_pool2d
doc: Averages each window. Strides are from pixel to pixel.
schedule: window

attributes:
  format: {type: format}
  window: {type: window}

reshape: pool2d
sizes: [batch, height, width, channels, input_stride, output_stride]
derived:
  output_height: uk_count_windows(&window, true, height)
  output_width: uk_count_windows(&window, false, width)
tensors:
  input: {in: [batch, height, width, channels], strides: {width: input_stride}}
  output: {out: [batch, output_height, output_width, channels], strides: {output_width: output_stride}}

arguments:
  min: format.min
  max: format.max
  input_scale: format.input.scale
  output_scale: format.output.scale
  input_zero_point: format.input.zero_point
  output_zero_point: format.output.zero_point

variants:
  - {select: {format: f32}, kernel: f32_avgpool, sum: f32_rowsum}
  - {select: {format: f16}, kernel: f16_avgpool, sum: f16_rowsum, narrow: f32_f16_vcvt}
  - {select: {format: qu8}, kernel: qu8_avgpool, sum: qu8_rowsum}
  - {select: {format: qs8}, kernel: qs8_avgpool, sum: qs8_rowsum}

errors:
  reshape: the window, padding and dilation give a window that holds no pixel, or sizes that overflow

reference: pooling.py
tests:
  - {window: 3, stride: 1, padding: 1, batch: 2, height: 9, width: 8, channels: 37}
  - {window: [2, 3], stride: 2, ceil_mode: true, count_include_pad: true, batch: 3, height: 1, width: 20, channels: 3}
  # Several blocks of rows and columns.
  - {window: 7, stride: [1, 2], padding: same, clamp: [1, 100], batch: 2, height: 50, width: 200, channels: 8}
  # Too wide for a kernel.
  - {window: [2, 2100], stride: [1, 190], batch: 2, height: 2, width: 2600, channels: 2}
