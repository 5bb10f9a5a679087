format: 1
family: maxpool
doc: The clamped maximum of each window of one channels-last image. A NaN propagates, and padding is ignored.
like: avgpool

datatypes: # Stored as T, clamped by values of S.
  f32: {T: f32, S: f32}
  f16: {T: f16, S: f32}
  u8: {T: u8, S: s32}
  s8: {T: s8, S: s32}

parameters: {reduction: maximum}
derived:
  # With `narrow`, bytes are compared as bytes, and f16 values as 16-bit keys.
  A: S if T == f32 or not narrow else s16 if T == f16 else T

args:
  input: {range: [-inf, inf]}
  params:
    fields:
      min: {type: S, value: lowest(T), sweep: [7 if is_float(T) else highest(T) - 30]}
      max: {type: S, value: highest(T), sweep: [7.5 if is_float(T) else highest(T) - 15]}
knobs:
  wastes_lanes: {type: size, value: is_dense and 16 < channels <= 24} # Dense pixels whose second vector of 16 floats is at most half full.
  count_padding: {sweep: []}
  overhang: {sweep: []}

sweeps:
  padded: {output_height: [2, 11], output_width: [3, 12], padding: [1, 2], data: [random, lowest]}
  ceil_mode: {if: false}
  ceil_mode_short_input: {if: false}
  ceil_mode_narrow_input: {if: false}
  ceil_mode_small_input: {if: false}
  tenths: {if: false}
  minus_infinity: {if: is_float(T), padding: [0, 1], data: minus_infinity}
  any_bits: {if: is_float(T), window_height: [1, 2, 3], output_width: 40, data: any_bits}

algorithms:
  direct: {requires: []}
  rolling:
    requires:
      - window_height <= 32 and window_width <= 32 and 32 * vectors * vector_bytes <= ring_bytes
      - input_pixel_stride > 0 and input_row_stride > 0
  separable:
    requires:
      - row_tile > 1 and column_tile > 1
      - (window_width - 1) * dilation_width < capacity // 4

variants: # specs/tuning/maxpool.yaml has the conditions under which dispatch prefers each.
  - {isa: avx512, algorithm: carried, row_tile: 6, vectors: 2}
  - {isa: [avx2, avx512], algorithm: square, window: 2, stride: 2, row_tile: 2}
  - {isa: [avx2, avx512], algorithm: square, window: 3, stride: 2, row_tile: 2, column_tile: 2}
  - {isa: avx512, datatype: [f32, u8, s8], algorithm: ring}
  - {isa: avx2, datatype: [u8, s8], algorithm: ring, row_tile: 4, column_tile: 7}
  - {isa: [avx2, avx512], algorithm: [rolling, separable]}
  - {isa: [avx2, avx512], algorithm: direct, vectors: 4}
  - {isa: [sse2, neon, wasmsimd, sve, rvv], algorithm: separable, vectors: 1}
  - {isa: scalar, algorithm: [separable, direct], narrow: false}

shapes:
  - {output_height: 56, output_width: 56, channels: 64, window_height: 3, stride_height: 2, padding: 1, padding_bottom: 0, padding_right: 0}
  - {output_height: 56, output_width: 56, channels: 128, window_height: 2, stride_height: 2}
  - {output_height: 20, output_width: 20, channels: 256, window_height: 5, padding: 2}

search:
  - {isa: [avx2, avx512, neon], algorithm: square, window: [2, 3], stride: 2, row_tile: [1, 2], column_tile: [1, 2, 4]}
  - {isa: [avx2, avx512, neon], algorithm: rolling, vectors: [3, 4, 6]}
  - {isa: [avx2, avx512, neon], algorithm: separable, vectors: [1, 2, 4]}
