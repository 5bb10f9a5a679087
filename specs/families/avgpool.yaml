format: 1
family: avgpool
doc: The clamped average of each window of one channels-last image.

datatypes: # Stored as T, summed as S.
  f32: {T: f32, S: f32}
  f16: {T: f16, S: f32}
  qu8: {T: u8, S: s32}
  qs8: {T: s8, S: s32}

parameters:
  reduction: average # Names the reducer in templates/kernels/pooling/.
  row_tile: 1
  column_tile: 1
  vectors: 1
  narrow: true # Sum bytes in 16-bit lanes.
derived:
  A: u16 if narrow and not is_float(T) else S
  paired: reduction == "average" and A == u16 # Whole vectors of bytes, as two sums each.
  channel_tile: vectors * vector_bytes // (1 if paired else sizeof(A))
  pixel_lanes: vector_bytes // (1 if sizeof(T) == 1 else sizeof(A)) # The channels that fill a vector.
  bits: 8 * sizeof(A)

args:
  geometry:
    struct: window_geometry
    doc: The positions of a pooling's windows, in pixels.
    fields:
      input_height:
        type: size
        min: 1
        value: (output_height - 1) * stride_height + extent_height + top - padding_bottom
      input_width:
        type: size
        min: 1
        value: (output_width - 1) * stride_width + extent_width + left - padding_right
      output_height: {type: size, tile: row_tile}
      output_width: {type: size, tile: column_tile, sweep: [37, 70]}
      window_height: {type: size, value: 3, sweep: [1, 2, 4, 5, 7]}
      window_width: {type: size, value: window_height, sweep: [1, 2, 4, 5, 9]}
      stride_height: {type: size, value: 1, sweep: [2, 3, 4]}
      stride_width: {type: size, value: stride_height, sweep: [1, 2, 3]}
      dilation_height: {type: size, value: 1, sweep: [2]}
      dilation_width: {type: size, value: 1, sweep: [2, 3]}
      top: {type: offset, value: -padding, sweep: [-1, -2, -5, 1], doc: The input row of the first window's first tap.}
      left: {type: offset, value: -padding, sweep: [-1, -2, -5, 1], doc: Likewise its column.}
      counted_height:
        doc: >-
          If not 0, padding counts in the divisor, up to this many rows from `top`. They include
          every real tap, and may end before the first window does.
        type: size
        value: count_padding * ((output_height - 1) * stride_height + extent_height - min(overhang, min(max(padding_bottom, 0), extent_height - 1)))
      counted_width:
        doc: Likewise for columns, from `left`.
        type: size
        value: count_padding * ((output_width - 1) * stride_width + extent_width - min(overhang, min(max(padding_right, 0), extent_width - 1)))
  channels: {type: size, tile: channel_tile}
  input:
    in: T
    shape: [input_height, input_width, channels]
    strides: [input_row_stride, input_pixel_stride]
    range: [-1e30, 1e30]
  input_row_stride: {type: stride}
  input_pixel_stride: {type: stride}
  scratch: {scratch: S, shape: [0]}
  output:
    out: T
    shape: [output_height, output_width, channels]
    strides: [output_row_stride, output_pixel_stride]
  output_row_stride: {type: stride}
  output_pixel_stride: {type: stride}
  params:
    fields:
      min: {type: S, value: lowest(T), sweep: [-0.25 if is_float(T) else lowest(T) + 120]}
      max: {type: S, value: highest(T), sweep: [0.125 if is_float(T) else lowest(T) + 135]}
      input_scale: &scale {if: not is_float(T), type: f32, value: 1, sweep: [0.01, 0.37, 100]}
      output_scale: {<<: *scale, value: input_scale}
      input_zero_point: &zero_point
        if: not is_float(T)
        type: s32
        value: lowest(T) + 131
        sweep: [lowest(T), lowest(T) + 76, highest(T)]
      output_zero_point: {<<: *zero_point, value: input_zero_point}

knobs:
  extent_height: {type: size, value: (window_height - 1) * dilation_height + 1}
  extent_width: {type: size, value: (window_width - 1) * dilation_width + 1}
  rolling_loads: # For each output, far from borders. The kernel selects its axis by a more exact count.
    type: size
    value: min(stride_height * window_width + (window_height - 1) // stride_height, stride_width * window_height + (window_width - 1) // stride_width)
  # The rows and columns that the windows span, padding included.
  walked_height: {type: size, value: "max(top, -top) + output_height * stride_height + window_height + input_height"}
  walked_width: {type: size, value: "max(left, -left) + output_width * stride_width + window_width + input_width"}
  is_dense: {type: size, value: input_pixel_stride == channels * sizeof(T) and output_pixel_stride == channels * sizeof(T)}
  padding: {type: offset, value: 0, sweep: [1]}
  padding_bottom: {type: offset, value: padding, sweep: [1, 2, 5, -1]}
  padding_right: {type: offset, value: padding, sweep: [1, 2, 5, -1]}
  count_padding: {type: size, value: 0, sweep: [1]}
  overhang: {type: size, value: 0, sweep: [1, 3]} # The trailing padding that ceil mode excludes from the divisor.

sweeps:
  padded: {output_height: [2, 11], output_width: [3, 12], padding: [1, 2], count_padding: [0, 1]}
  ceil_mode: {output_height: 5, output_width: 6, padding: 1, count_padding: 1, overhang: 1}
  # The only window along an axis is larger than the counted input.
  ceil_mode_short_input: {<<: &ceil_mode {count_padding: 1, overhang: [1, 2], padding: [0, 1], stride_height: [1, 2]}, output_height: 1, output_width: 7, padding_bottom: [1, 2], dilation_height: [1, 2]}
  ceil_mode_narrow_input: {<<: *ceil_mode, output_height: 5, output_width: 1, padding_right: [1, 2], dilation_width: [1, 2]}
  ceil_mode_small_input: {<<: *ceil_mode, output_height: 1, output_width: 1, window_height: [2, 3, 5, 8], padding_bottom: "min(2, window_height - 1)", padding_right: 1}
  few_channels: {channels: [1, 2, 3, 4, 5, 7], output_width: 45, stride_height: [1, 2, 3], padding: [0, 1]}
  large_windows: {window_height: [4, 7, 12], output_height: 17, output_width: 18, padding: [0, 2], channels: [3, channel_tile + 1]}
  narrow_pixels: {channels: 3, input_pixel_stride: 4 * sizeof(T), window_height: [4, 6], output_height: 9, output_width: 7, padding: [0, 2]}
  largest_narrow_window: {window_height: [15, 16], data: [lowest, highest], output_scale: [1, 2]}
  # One step from the limits at which kernels skip the clamp.
  almost_unclamped: {if: not is_float(T), min: [lowest(T), lowest(T) + 1], max: [highest(T) - 1, highest(T)], data: [lowest, highest]}
  # The stride of an axis with one position is arbitrary.
  zero_row_stride: {input_height: 1, output_height: 1, input_row_stride: 0}
  zero_pixel_stride: {input_width: 1, output_width: 1, input_pixel_stride: 0, input_row_stride: channels * sizeof(T)}
  # The input has room for more windows than the output has. Rows of over 16 KiB give the minimum block height.
  unused_input: {padding_bottom: -5, padding_right: -5, input_row_stride: [input_width * input_pixel_stride, input_width * input_pixel_stride + 16384]}
  tenths: {if: is_float(T), window_height: [12, 79], channels: 3, data: tenths}
  ties: {if: not is_float(T), window_height: [1, 2, 4], output_zero_point: [2, 3], output_scale: [1, 2], output_width: 9}

# A float sum keeps its error bound while no element passes through more than 160 additions, and
# 256 bytes sum to less than 2^16.
algorithms:
  direct:
    doc: Reads each window whole.
    template: pooling/direct.c.j2
    tile_name: a{bits}c{channel_tile}
    requires: window_height * window_width <= (160 if is_float(T) else 256 if narrow else 1000000)
  square:
    doc: One window and stride, unrolled over a tile of outputs that share their loads.
    template: pooling/square.c.j2
    parameters: {window: 3, stride: 1}
    derived: &fixed_window
      window_height: window
      window_width: window
      stride_height: stride
      stride_width: stride
      dilation_height: 1
      dilation_width: 1
    tile_name: w{window}s{stride}r{row_tile}x{column_tile}
    args: {channels: {min: channel_tile}}
    requires: window <= 12 and vectors == 1
  carried:
    doc: One window and stride. Iterates along a band of rows, and carries the sums of incomplete windows in registers.
    template: pooling/carried.c.j2
    parameters: {window: 3, stride: 1}
    derived: {<<: *fixed_window, least_channels: channel_tile // vectors}
    tile_name: w{window}s{stride}r{row_tile}c{channel_tile}
    args: {channels: {min: least_channels}}
    requires:
      - stride < window <= 12 and column_tile == 1 and (is_float(T) or reduction != "average")
      # Padding is detected by its byte offset, which must not overflow on any target.
      - &columns_fit input_pixel_stride > 0 and walked_width <= 2147483647 // input_pixel_stride
      - input_row_stride > 0 and walked_height <= 2147483647 // input_row_stride
  gather:
    doc: One window and stride, for dense pixels of few channels. Several pixels share a vector.
    template: pooling/gather.c.j2
    parameters: {window: 2, stride: 2, column_tile: 20}
    derived: {<<: *fixed_window, paired: false}
    tile_name: w{window}s{stride}r{row_tile}
    args:
      channels: {tile: 2, max: channel_tile // 2}
    requires:
      - window <= 12 and stride <= 3 and vectors == 1 and vector_bytes <= 256
      - input_pixel_stride == channels * sizeof(T) and output_pixel_stride == channels * sizeof(T)
  rolling:
    doc: Rolls along one axis, and keeps the sum of each stride for the later windows that contain it.
    template: pooling/rolling.c.j2
    parameters: {vectors: 4, widen: false} # Widening bytes suits pixels of half a vector.
    derived:
      paired: reduction == "average" and A == u16 and not widen
      least_channels: channel_tile // vectors
      dilation_height: 1
      dilation_width: 1
      ring_bytes: 49152
      most_groups: 192
    tile_name: c{least_channels}x{vectors}
    args:
      channels: {min: least_channels}
      # The rings, alignment padding, and for each group a run and the offsets of its vectors.
      scratch: {shape: [(ring_bytes + 8 + most_groups * (24 + 16 * vectors)) // 4]}
    requires:
      # One group, of up to two sums a vector, fits the ring.
      - window_height <= 32 and window_width <= 32 and 64 * vectors * vector_bytes <= ring_bytes
      - input_pixel_stride > 0 and input_row_stride > 0
      - max(stride_height * window_width + window_height, stride_width * window_height + window_width) <= 160 if is_float(T) else window_height * window_width <= 256
    sweeps:
      wide_rows: {output_width: [150, 900], output_height: 3, window_height: [3, 9], window_width: 3, stride_width: [1, 2], padding: 1}
      full_table: {window_height: 2, stride_height: 2, channels: least_channels, output_height: 1, output_width: vectors * (most_groups + 1)}
      horizontal: {window_height: 2, window_width: [9, 32], stride_height: 2, stride_width: [1, 3], output_height: [2, 300], output_width: 12, padding: 1}
  ring:
    doc: At stride 1, reduces each row once, into a ring buffer of rows that fits the L1 cache.
    template: pooling/ring.c.j2
    parameters: {row_tile: 7, column_tile: 11}
    derived:
      stride_height: 1
      stride_width: 1
      dilation_height: 1
      dilation_width: 1
      most_window: 32
      ring_vectors: 32768 // vector_bytes
    tile_name: r{row_tile}x{column_tile}
    args:
      channels: {min: channel_tile, blocks: [4 * channel_tile]}
      # The ring, one vector more for each row, and alignment padding.
      scratch: {shape: [(ring_vectors + most_window + row_tile) * vector_bytes // 4]}
    requires:
      - (is_float(T) or reduction != "average") and vectors == 1 and (most_window + row_tile) * column_tile <= ring_vectors
      - window_height <= most_window and window_width <= most_window and vector_bytes <= 256
      - *columns_fit
    sweeps:
      tiles: {window_height: [1, 3, 5, row_tile, 32], window_width: [3, 6, 8, column_tile, 32], output_height: 2 * row_tile - 1, output_width: 12, padding: [0, 1]}
      column_blocks: {window_height: [2, 32], window_width: [7, 12], output_height: 3, output_width: 150, padding: 1, count_padding: [0, 1]}
      large_pixel_stride: {input_pixel_stride: 1024, channels: 3 * channel_tile - 1, window_height: 7, padding: 3}
  running:
    doc: Keeps sums for each column and along the row, adding what enters a window and subtracting what leaves.
    template: pooling/running.c.j2
    parameters: {vectors: 2}
    derived: {dilation_height: 1, dilation_width: 1, most_span: 256, most_slab: 2048, capacity: 65536}
    tile_name: c{channel_tile}
    args:
      # A scale for each run of a block, a pixel of zeros, and the sums.
      scratch: {shape: [(24 * most_span + most_slab + 2 * capacity) // 4]}
    requires:
      - paired
      - window_height * window_width <= 256 and stride_height <= window_height and stride_width <= window_width
    sweeps:
      wide_rows: {output_width: [254, 255, 600], output_height: 2, channels: [7, 300], stride_height: [1, 2], padding: 1}
      many_channels: {channels: 4200, output_height: 2, output_width: 3}
  separable:
    doc: Reduces rows into scratch, then columns. Adjacent windows share partial results.
    template: pooling/separable.c.j2
    parameters: {row_tile: 4, column_tile: 4, vectors: 2}
    derived: {paired: false, capacity: 8192}
    tile_name: a{bits}r{row_tile}x{column_tile}c{channel_tile}
    args:
      scratch: {shape: [row_tile * (capacity + 2 * vector_bytes) + 1024]}
    requires:
      - row_tile > 1 and column_tile > 1
      - (window_width - 1) * dilation_width < capacity // 4
      - window_height + window_width <= 160 if is_float(T) else window_height * window_width <= (256 if narrow else 1000000)
    sweeps:
      wide_rows: {output_width: [capacity // 7, capacity // 2], output_height: 1, channels: 7, stride_height: [1, 2], padding: 1}
      widest_window: {window_height: 2, window_width: 60, dilation_width: [8, 34], output_height: 1, output_width: 5, channels: [3, 21]}
      full_scratch: {channels: capacity // 32, output_height: row_tile, output_width: 40}
      large_stride: {channels: capacity // 32, window_height: 1, output_height: row_tile, output_width: 2, stride_width: 200 // sizeof(T)}
      # An input that is narrower than the window, and fills a row of scratch.
      narrow_input: {channels: capacity // 2, output_height: 1, output_width: 2, padding: 1}
      many_channels: {channels: 1100, window_height: 2, window_width: [2, 7], output_height: 2, output_width: 9}

variants: # specs/tuning/avgpool.yaml has the conditions under which dispatch prefers each.
  - {isa: [avx2, avx512], algorithm: gather}
  # AVX2 has too few registers for `carried`.
  - {isa: avx512, datatype: [f32, f16], algorithm: carried, stride: 2, row_tile: 4, vectors: 2}
  - {isa: avx512, datatype: [f32, f16], algorithm: carried, stride: 1, row_tile: 7, vectors: 2}
  - {isa: avx512, datatype: [f32, f16], algorithm: carried, window: 5, stride: 1, row_tile: 6}
  - &square3 {isa: avx2, algorithm: square, window: 3, stride: 1, row_tile: 3, column_tile: 3}
  - {<<: *square3, isa: avx512, datatype: [f32, qu8, qs8]}
  - {<<: *square3, isa: neon, datatype: f32, row_tile: 2} # More rows would spill on ARMv7.
  - {isa: [avx2, avx512], algorithm: square, window: 2, stride: 2, row_tile: 2}
  - {isa: [avx2, avx512], algorithm: square, window: 2, stride: 1, row_tile: 2, column_tile: 3}
  - &square3s2 {isa: avx2, algorithm: square, window: 3, stride: 2, row_tile: 2, column_tile: 4}
  - {<<: *square3s2, isa: avx512, datatype: [f32, qu8, qs8]}
  - {isa: [avx2, avx512], datatype: [qu8, qs8], algorithm: running}
  - {isa: avx512, datatype: [f32, f16], algorithm: ring}
  - {isa: avx2, datatype: [f32, f16], algorithm: ring, row_tile: 4, column_tile: 7}
  - {isa: [avx2, avx512], datatype: [f32, f16], algorithm: rolling}
  - {isa: [avx2, avx512], datatype: [qu8, qs8], algorithm: rolling, vectors: 2}
  - {isa: avx2, datatype: [qu8, qs8], algorithm: rolling, widen: true}
  - {isa: [avx2, avx512], algorithm: [separable, direct], vectors: 4}
  - {isa: avx2, datatype: [qu8, qs8], algorithm: separable, narrow: false, vectors: 1}
  - {isa: [sse2, neon, wasmsimd, sve, rvv], datatype: [f32, qu8, qs8], algorithm: separable}
  - {isa: sse41, datatype: [qu8, qs8], algorithm: separable}
  - {isa: [sse2, f16c, neon, neonfp16, wasmsimd, sve, rvv], datatype: f16, algorithm: separable, vectors: 1}
  - {isa: scalar, algorithm: [separable, direct], narrow: false, vectors: 1}

shapes:
  - {output_height: 35, output_width: 35, channels: 288, window_height: 3, padding: 1}
  - {output_height: 17, output_width: 17, channels: 768, window_height: 3, padding: 1}
  - {output_height: 28, output_width: 28, channels: 128, window_height: 2, stride_height: 2}
  - {output_height: 14, output_width: 14, channels: 256, window_height: 2, stride_height: 2}
  - {output_height: 56, output_width: 56, channels: 32, window_height: 3, stride_height: 2, padding: 1, padding_bottom: 0, padding_right: 0}
  - {output_height: 32, output_width: 32, channels: 64, window_height: 7, padding: 3}
  - {output_height: 64, output_width: 64, channels: 96, window_height: 13, padding: 6}
  - {output_height: 112, output_width: 112, channels: 3, window_height: 2, stride_height: 2}

search:
  - {isa: [avx2, avx512, neon], algorithm: square, window: 3, stride: 1, row_tile: [2, 3, 4], column_tile: [2, 3, 4]}
  - {isa: [avx2, avx512, neon], algorithm: square, window: [2, 3], stride: 2, row_tile: [1, 2, 3], column_tile: [1, 2, 4]}
  - {isa: [avx2, avx512, neon], algorithm: separable, row_tile: [4, 6], column_tile: [4, 6], vectors: [2, 4]}
  - {isa: [avx2, avx512, neon], algorithm: rolling, vectors: [2, 3, 4, 6]}
  - {isa: [avx2, avx512, neon], algorithm: carried, stride: [1, 2], row_tile: [3, 4, 7], vectors: [2, 4]}
  - {isa: [avx2, avx512, neon], algorithm: ring, row_tile: [4, 7], column_tile: [7, 11]}
  - {isa: [avx2, avx512, neon], algorithm: running, vectors: [1, 2, 3]}
  - {isa: [avx2, avx512, neon], algorithm: gather, row_tile: [1, 2, 4]}
