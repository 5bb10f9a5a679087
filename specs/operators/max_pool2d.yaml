format: 1
operator: max_pool2d
doc: >-
  The maximum of each window. It takes stored values as they are, and reads neither quantization nor
  `count_include_pad`.
like: average_pool2d

attributes:
  format: {type: format, ignored: [input, output]}
  window: {type: window, ignored: [count_include_pad]}

arguments: {min: format.min, max: format.max}

variants:
  - {select: {format: f32}, kernel: f32_maxpool}
  - {select: {format: f16}, kernel: f16_maxpool}
  - {select: {format: qu8}, kernel: u8_maxpool}
  - {select: {format: qs8}, kernel: s8_maxpool}

tests:
  - {window: 3, stride: 2, ceil_mode: true, batch: 2, height: 10, width: 8, channels: 37}
  - {window: 2, dilation: 2, stride: 1, batch: 3, height: 7, width: 20, channels: 3}
  - {window: 7, stride: [1, 2], padding: same, clamp: [1, 100], batch: 2, height: 50, width: 200, channels: 8}
