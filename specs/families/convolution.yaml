format: 1
family: convolution
doc: >-
  Convolves one channels-last image with weights packed by gemm's pack kernel, as [output_channels,
  window_height * window_width * input_channels]. Padding is real zero. A float sum starts at the bias
  and adds the products in that order, and its result is clamp(activation(sum) + residual).

datatypes: # Stored as T, summed as S.
  f32: {T: f32, S: f32}
  qs8: {T: s8, S: s32}

template: convolution/direct.c.j2
parameters: # As in gemm.yaml, where a row is an output pixel.
  row_tile: 4
  vectors: 2
  depth_tile: 1
  unsigned_a: false
  panel_tile: 1
  input_lanes: 1
derived:
  W: T
  is_fused: is_float(T)
  column_tile: vectors * lanes
  column_header_bytes: 4 if is_float(T) else 8
  depth_splits: 1
  a_offset: 128 if unsigned_a else 0
  # With more channels, the loop over one tap is long enough, and copying at the borders would cost more.
  max_dense_channels: 32
tile_name: r{row_tile}c{column_tile}
operation_count: 2 * output_height * output_width * output_channels * depth
publish: [row_tile, column_tile, depth_tile, a_offset]
requires:
  - depth_tile == 1 or (not is_float(T) and (depth_tile == 2 or depth_tile == 4 or (depth_tile == 8 and row_tile % 2 == 0 and depth_splits == 1)))
  - is_float(T) or (column_tile % 4 == 0 and panel_tile == 1)
  - input_lanes == 1 or (input_lanes == 4 and (is_float(T) or depth_tile == 4))

args:
  geometry:
    struct: window_geometry
    doc: The positions of a pooling's windows, in pixels.
    fields:
      input_height: {type: size, min: 1, value: "max(1, (output_height - 1) * stride_height + (window_height - 1) * dilation_height + 1 + top - padding_bottom)"}
      input_width: {type: size, min: 1, value: "max(1, (output_width - 1) * stride_width + (window_width - 1) * dilation_width + 1 + left - padding_right)"}
      output_height: {type: size, tile: 1}
      output_width: {type: size, tile: row_tile}
      window_height: {type: size, value: 2, sweep: [1, 3]}
      window_width: {type: size, value: 3, sweep: [1, 2, 7]}
      stride_height: {type: size, value: 1, sweep: [3]}
      stride_width: {type: size, value: 1, sweep: [2]}
      dilation_height: {type: size, value: 1, sweep: [2]}
      dilation_width: {type: size, value: 1, sweep: [3]}
      top: {type: offset, value: 0, sweep: [-1, -4, 1], doc: The input row of the first window's first tap.}
      left: {type: offset, value: 0, sweep: [-1, -4, 1], doc: Likewise its column.}
      counted_height:
        doc: >-
          If not 0, padding counts in the divisor, up to this many rows from `top`. They include
          every real tap, and may end before the first window does.
        type: size
        value: 0
      counted_width: {type: size, value: 0, doc: "Likewise for columns, from `left`."}
  input_channels: {type: size, value: 3, sweep: [1, 4, 17, 33]}
  output_channels: {type: size, tile: column_tile * panel_tile}
  input: {in: T, shape: [input_height, input_width, input_channels], strides: [input_row_stride, input_pixel_stride], range: [-1e15, 1e15]}
  input_row_stride: {type: stride}
  input_pixel_stride: {type: stride}
  packed: {in: u32, shape: ["round_up(output_channels, panel) * (round_up(depth, group) * sizeof(T) + (4 if is_float(T) else 8)) // 4"]}
  scratch:
    scratch: u64
    shape:
      - >-
        2 * row_tile * window_height * window_width + (0 if is_float(T) else ceil_div(row_tile * ceil_div(depth, depth_tile) * ceil_div(depth_tile, 4), 2))
        + ceil_div(sizeof(T) * (window_width * input_channels + row_tile * depth if input_channels <= max_dense_channels else input_channels), 8)
  output: {out: T, shape: &outputs [output_height, output_width, output_channels], strides: [output_row_stride, output_pixel_stride]}
  output_row_stride: {type: stride}
  output_pixel_stride: {type: stride}
  has_residual: {if: is_float(T), type: size, value: 0, sweep: [1], doc: "If 0, `residual` is not read, and may be `output`."}
  residual: {if: is_float(T), in: f32, shape: *outputs, strides: [residual_row_stride, residual_pixel_stride], range: [-1e15, 1e15]}
  residual_row_stride: {if: is_float(T), type: stride}
  residual_pixel_stride: {if: is_float(T), type: stride}
  skips_padding: {if: is_float(T), type: size, value: 1, sweep: [0], doc: "If not 0, the weights are finite, so taps in the padding may be skipped."}
  next_weight_bytes: {if: is_float(T), type: size, value: 0, sweep: [100000], doc: "A hint: the caller convolves with this many bytes after `packed` next."}
  epilogue_params:
    if: is_float(T)
    struct: epilogue_params
    fields:
      activation: {type: u32, value: 0, sweep: [1, 4], doc: A uk_activation.}
      min: {type: f32, value: -inf, sweep: [-20]}
      max: {type: f32, value: inf, sweep: [30]}
  params:
    if: not is_float(T)
    fields:
      min: {type: s32, value: -128, sweep: [-20]}
      max: {type: s32, value: 127, sweep: [30]}
      input_zero_point: {type: s32, value: -5, sweep: [-128, 127]}
      output_zero_point: {type: s32, value: 3, sweep: [-128, 127]}

knobs:
  depth: {type: size, value: window_height * window_width * input_channels}
  weights: {in: T, shape: [output_channels, depth], range: [-1e15, 1e15]}
  bias: {in: S, shape: [output_channels], range: ["-8 if is_float(T) else -20000", "8 if is_float(T) else 20000"]}
  multipliers: {if: not is_float(T), in: f32, shape: [output_channels], range: [0.0002, 0.004]}
  padding_bottom: {type: offset, value: 0, sweep: [1, 4, -1]}
  padding_right: {type: offset, value: 0, sweep: [1, 4, -1]}
  panel: {type: size, value: column_tile}
  group: {type: size, value: depth_tile}
  zero_point_offset: {type: s32, value: a_offset}

algorithms:
  banded:
    doc: >-
      For few input channels. Copies a band of input rows with its padding, so that one loop over a table of
      offsets covers every window.
    template: convolution/banded.c.j2
    derived:
      band_width: 20 * row_tile # In outputs. A band has `row_tile` rows of them, and so is whole tiles.
    requires:
      - is_float(T) and input_lanes == 1
      # These bound the scratch.
      - input_channels <= 8
      - max(stride_height, stride_width) <= 4
      - max((window_height - 1) * dilation_height, (window_width - 1) * dilation_width) < 16
    args:
      scratch:
        shape:
          - >-
            depth + ceil_div(((row_tile - 1) * stride_height + (window_height - 1) * dilation_height + 1)
            * ((band_width - 1) * stride_width + (window_width - 1) * dilation_width + 1) * input_channels, 2)
    sweeps:
      bands: {output_height: [row_tile + 1], output_width: [band_width, band_width + 1], output_channels: 3, top: -1, left: -1, padding_bottom: 1, padding_right: [1, 4], activation: 4, stride_width: [1, 2]}

sweeps:
  # Regular tiles between border tiles, on both sides of the limit for whole window rows.
  padded: {output_height: 4, output_width: 3 * row_tile + 1, top: -1, left: -1, padding_bottom: 1, padding_right: 1, input_channels: [3, 32, 33], stride_width: [1, 2], dilation_width: [1, 2]}
  window_wider_than_input: {output_width: [1, 2], window_width: 7, left: -2, padding_right: 3, input_channels: [1, 5]}
  residual_strides: {if: is_float(T), has_residual: 1, activation: [1, 4], output_height: 3, residual_pixel_stride: 4 * output_channels + 12, residual_row_stride: output_width * (4 * output_channels + 12) + 20}
  activations: {if: is_float(T), activation: [2, 3, 4, 5, 6, 7], window_height: 1, window_width: 1, input_channels: 1}
  skipped_rows: {if: is_float(T), output_height: 5, output_width: [2, row_tile], window_height: 3, top: [-1, -4], padding_bottom: [1, 4], dilation_height: [1, 2], input_channels: [3, 33]}
  infinite_weight: {if: is_float(T), skips_padding: 0, top: -1, data: infinite_weight}
  summation_order: {if: is_float(T), left: -1, input_channels: [5, 34], data: exact_products}

variants:
  - {isa: scalar, row_tile: 2, vectors: 4}
  - {isa: neon, target: aarch64, datatype: f32, algorithm: banded, row_tile: 6, panel_tile: 2}
  - {isa: neon, target: aarch64, datatype: f32, row_tile: 5, panel_tile: 2, input_lanes: 4}
  - {isa: sve, datatype: f32, row_tile: 5, panel_tile: 2, input_lanes: 4}
  - {isa: neon, target: armv7, datatype: f32}
  - {isa: [sse2, wasmsimd, rvv], datatype: f32}
  - {isa: [sse2, wasmsimd], datatype: qs8, depth_tile: 2}
  - {isa: neon, datatype: qs8, depth_tile: 2, row_tile: 2}
  - {isa: [neondot, sve], datatype: qs8, depth_tile: 4, vectors: 4, input_lanes: 4}
  - {isa: neoni8mm, datatype: qs8, depth_tile: 8, vectors: 4, row_tile: 6}
  - {isa: rvv, datatype: qs8}
  # Half a panel of 16 has too few accumulators to hide the latency of FMA.
  - {isa: avx2, datatype: f32, algorithm: banded, row_tile: 4, vectors: 3, when: &fits_24 "16 < output_channels <= 24 or 64 < output_channels <= 72 or 112 < output_channels <= 120"}
  - {isa: avx2, datatype: f32, algorithm: banded, row_tile: 6}
  - {isa: avx2, datatype: f32, row_tile: 4, vectors: 3, when: *fits_24}
  # For small images, where the last tile of 6 would be mostly empty.
  - {isa: avx2, datatype: f32, row_tile: 5, when: "25 * round_up(output_height * output_width, 5) < 24 * round_up(output_height * output_width, 6)"}
  - {isa: avx2, datatype: f32, row_tile: 6}
  - {isa: avx512, datatype: f32, algorithm: banded, vectors: 4, row_tile: 6}
  - {isa: avx512, datatype: f32, vectors: 4, row_tile: 6}
  - {isa: avx2, datatype: qs8, depth_tile: 2, row_tile: 6}
  - {isa: avx512, datatype: qs8, depth_tile: 2, vectors: 4}
  - {isa: avx512vnni, datatype: qs8, depth_tile: 4, unsigned_a: true, vectors: 4, row_tile: 6}

shapes:
  - {output_height: 28, output_width: 28, output_channels: 64, input_channels: 64, window_height: 3, stride_height: 2, stride_width: 2, top: -1, left: -1}
  - {output_height: 56, output_width: 56, output_channels: 32, input_channels: 3, window_height: 3, stride_height: 2, stride_width: 2, top: -1, left: -1}
