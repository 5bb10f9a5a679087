format: 1
family: depthwise
doc: >-
  The depthwise convolution of one channels-last image. Output channel o reads input channel o / depth_multiplier.
  Taps in the padding are skipped, so the weights must be finite. A float sum starts at the bias.

datatypes: # Stored as T, summed as S.
  f32: {T: f32, S: f32}
  qs8: {T: s8, S: s32}

template: depthwise/general.c.j2
parameters:
  row_tile: 1
  pixel_tile: 4
  vectors: 2
derived:
  channel_tile: vectors * lanes
tile_name: p{pixel_tile}c{channel_tile}
publish: [row_tile, pixel_tile]
operation_count: 2 * output_height * output_width * channels * window_height * window_width

args:
  geometry:
    struct: window_geometry
    doc: The positions of the windows, in pixels.
    fields:
      input_height: {type: size, min: 1, value: "max(1, (output_height - 1) * stride_height + (window_height - 1) * dilation_height + 1 + top - padding_bottom)"}
      input_width: {type: size, min: 1, value: "max(1, (output_width - 1) * stride_width + (window_width - 1) * dilation_width + 1 + left - padding_right)"}
      output_height: {type: size, tile: row_tile}
      output_width: {type: size, tile: pixel_tile}
      window_height: {type: size, min: 1, value: 3, sweep: [1, 4]}
      window_width: {type: size, min: 1, value: 3, sweep: [1, 2, 9]}
      stride_height: {type: size, min: 1, value: 1, sweep: [2, 3]}
      stride_width: {type: size, min: 1, value: 1, sweep: [2, 3]}
      dilation_height: {type: size, min: 1, value: 1, sweep: [2]}
      dilation_width: {type: size, min: 1, value: 1, sweep: [3]}
      top: {type: offset, value: -padding, sweep: [-9, 1], doc: The input row of the first window's first tap.}
      left: {type: offset, value: -padding, sweep: [-40, -2, 1], doc: Likewise its column.}
      counted_height: {type: size, value: 0, doc: Not read.}
      counted_width: {type: size, value: 0, doc: Not read.}
  channels: {type: size, tile: channel_tile, doc: Of the output.}
  depth_multiplier: {type: size, min: 1, value: 1}
  input: {in: T, shape: [input_height, input_width, "ceil_div(channels, depth_multiplier)"], strides: [input_row_stride, input_pixel_stride], range: [-1e15, 1e15]}
  input_row_stride: {type: stride}
  input_pixel_stride: {type: stride}
  weights:
    doc: For bytes, from -128 to 127.
    in: S
    shape: [window_height * window_width, channels]
    strides: [weights_stride]
    range: ["-1e15 if is_float(T) else -128", "1e15 if is_float(T) else 127"]
    finite: true
  weights_stride: {type: stride}
  bias: {in: S, shape: [channels], range: [-20000, 20000]}
  multipliers:
    if: not is_float(T)
    doc: For each output channel, input scale times weight scale over output scale.
    in: f32
    shape: [channels]
    range: [0.0002, 0.004]
  has_residual: {if: is_float(T), type: size, value: 0, sweep: [1]}
  residual:
    if: is_float(T)
    in: f32
    shape: [output_height, output_width, channels]
    strides: [residual_row_stride, residual_pixel_stride]
    range: [-1e15, 1e15]
  residual_row_stride: {if: is_float(T), type: stride}
  residual_pixel_stride: {if: is_float(T), type: stride}
  output: {out: T, shape: [output_height, output_width, channels], strides: [output_row_stride, output_pixel_stride]}
  output_row_stride: {type: stride}
  output_pixel_stride: {type: stride}
  epilogue_params:
    if: is_float(T)
    struct: epilogue_params
    fields:
      activation: {type: u32, value: 0, sweep: [1, 4]}
      min: {type: f32, value: -inf, sweep: [-20]}
      max: {type: f32, value: inf, sweep: [30]}
  params:
    if: not is_float(T)
    fields:
      min: {type: s32, value: -128, sweep: [-20]}
      max: {type: s32, value: 127, sweep: [30]}
      input_zero_point: {type: s32, value: -7, sweep: [-128, 127]}
      output_zero_point: {type: s32, value: 3, sweep: [-128, 127]}

knobs:
  padding: {type: offset, value: 1, sweep: [0, 3]}
  padding_bottom: {type: offset, value: padding, sweep: [9, -1]}
  padding_right: {type: offset, value: padding, sweep: [9, -1]}

sweeps:
  residuals: {if: is_float(T), activation: [0, 1, 4], has_residual: 1, min: [-inf, -20], output_height: 5, output_width: 2 * pixel_tile + 2}
  activations: {if: is_float(T), activation: [2, 3, 5, 6, 7]}
  # Sums that a float holds only after rounding.
  large_bias: {if: not is_float(T), data: large_bias}
  extremes: {if: not is_float(T), input_zero_point: [-128, 127], padding: 0, data: extreme_products}

algorithms:
  general:
    doc: Any window, stride and dilation.
    derived: {repeats: false, depth_multiplier: 1}
    args: {input: &one_to_one {shape: [input_height, input_width, channels]}}
  repeated:
    doc: Any window, stride, dilation and depth multiplier.
    parameters: {vectors: 1}
    derived: {repeats: true}
    args:
      depth_multiplier: {value: 2, sweep: [1, 3, 5, 8, 17, 70]}
  row:
    doc: One window width and horizontal stride, unrolled over a row of outputs that share their loads.
    template: depthwise/row.c.j2
    parameters: {window: 5, stride: 1, pixel_tile: 7, vectors: 1}
    derived:
      <<: &fixed_width {window_width: window, stride_width: stride, dilation_width: 1, depth_multiplier: 1}
      block_channels: round_up(128 // sizeof(T), lanes)
    tile_name: w{window}s{stride}p{pixel_tile}
    args:
      channels: {min: lanes, sweep: [2 * block_channels + 1]}
      input: *one_to_one
    # A mask has 32 bits. For bytes, a sum of 513 products of 255 and 128 is below 2^24.
    requires: [&one_vector vectors == 1 and pixel_tile * stride + window <= 32, is_float(T) or window_height * window <= 513]
  square:
    doc: One square window and stride, unrolled over several rows of outputs.
    template: depthwise/square.c.j2
    parameters: {window: 3, stride: 1, row_tile: 2, vectors: 1}
    derived: {<<: *fixed_width, window_height: window, stride_height: stride, dilation_height: 1}
    tile_name: w{window}s{stride}r{row_tile}p{pixel_tile}
    args:
      channels: {min: lanes}
      input: *one_to_one
    requires: [*one_vector, row_tile * stride + window <= 32 and window <= 22]

variants:
  # At that stride, a wider tile's inputs would evict each other from the two cache sets that they share.
  - {isa: avx2, datatype: f32, algorithm: square, stride: 2, pixel_tile: 1, when: input_pixel_stride % 4096 == 2048}
  - {isa: avx2, datatype: f32, algorithm: square, stride: 2, pixel_tile: 2}
  - {isa: avx2, datatype: qs8, algorithm: square, stride: 2}
  - {isa: [avx512, neon], datatype: f32, algorithm: square, stride: 2}
  - {isa: [sse2, avx2, neon, wasmsimd], algorithm: square}
  - {isa: [avx512, sve, rvv], algorithm: square, row_tile: 3}
  - {isa: [avx2, avx512, neon], algorithm: row, window: [5, 7]}
  - {isa: avx2, algorithm: row, window: [5, 7], stride: 2}
  - {isa: [avx512, neon], datatype: f32, algorithm: row, window: [5, 7], stride: 2}
  # SVE leaves to NEON the windows that it unrolls.
  - {isa: sve, algorithm: general, when: window_width % 2 == 0 or window_width > 7 or dilation_width > 1}
  - {isa: [scalar, sse2, avx2, avx512, neon, wasmsimd, rvv], algorithm: general}
  - {isa: [scalar, avx2, avx512, neon, wasmsimd, rvv], algorithm: repeated}

shapes:
  - {output_height: 56, output_width: 56, channels: 144}
  - {output_height: 28, output_width: 28, channels: 144, stride_height: 2, stride_width: 2}
  - {output_height: 14, output_width: 14, channels: 480, window_height: 5, window_width: 5, padding: 2}
