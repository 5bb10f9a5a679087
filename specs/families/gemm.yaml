format: 1
family: gemm
doc: >-
  The clamped product of `a` with packed weights, plus their bias. A float sum starts at the bias and
  adds the products in depth order.

datatypes: # Stored as T, summed as S.
  f32: {T: f32, S: f32}
  qs8: {T: s8, S: s32}

template: gemm/tile.c.j2
parameters:
  row_tile: 4
  vectors: 2
  depth_tile: 1 # For bytes, the products that one lane adds at once: 1, 2, 4 or 8.
  unsigned_a: false # The dot product takes `a` as unsigned bytes.
  splits: 1 # Multiplies the accumulators, to hide latency in tiles of few rows.
  input_lanes: 1 # The groups of a row that one load reads: 1, or 4 for by-element multiplication.
derived:
  W: T # The weights' type.
  is_fused: false
  column_tile: vectors * lanes
  column_header_bytes: 4 if is_float(T) else 8 # A packed column has a bias and, if quantized, a multiplier.
  # Floats have one summation order, so `splits` spans panels. Exact integer sums split the depth.
  panel_tile: splits if is_float(T) else 1
  depth_splits: 1 if is_float(T) else splits
  depth_unroll: depth_tile * depth_splits * input_lanes
  a_offset: 128 if unsigned_a else 0
tile_name: r{row_tile}c{column_tile}
operation_count: 2 * rows * columns * depth
# Weights for a kernel are packed with panel = column_tile, group = depth_tile, and a_offset added
# to the zero point.
publish: [row_tile, column_tile, depth_tile, a_offset]
requires:
  - depth_tile == 1 or (not is_float(T) and (depth_tile == 2 or depth_tile == 4 or (depth_tile == 8 and row_tile % 2 == 0 and depth_splits == 1)))
  - is_float(T) or column_tile % 4 == 0
  - input_lanes == 1 or (input_lanes == 4 and depth_splits == 1 and (is_float(T) or depth_tile == 4))

args:
  rows: {type: size, tile: row_tile}
  columns: {type: size, tile: column_tile * panel_tile}
  depth: {type: size, tile: depth_unroll, sweep: [15, 16, 17, 33, 64, 130]}
  a: {in: T, shape: [rows, depth], strides: [a_stride], range: [-1e15, 1e15]}
  a_stride: {type: stride}
  packed:
    doc: From the family's pack kernel.
    in: u32
    # The C header quotes this shape, so it does not name `column_header_bytes`.
    shape: &packed ["round_up(columns, panel) * (round_up(depth, group) * sizeof(T) + (4 if is_float(T) else 8)) // 4"]
  scratch: {scratch: u32, shape: ["0 if is_float(T) else row_tile * ceil_div(depth, depth_tile) * ceil_div(depth_tile, 4)"]}
  c: {out: T, shape: [rows, columns], strides: [c_stride]}
  c_stride: {type: stride}
  params:
    fields:
      min: {type: S, value: lowest(T), sweep: [-20]}
      max: {type: S, value: highest(T), sweep: [30]}
      output_zero_point: {if: not is_float(T), type: s32, value: 3, sweep: [-128, -52, 127]}

knobs:
  weights: &weights {in: T, shape: [columns, depth], range: [-1e15, 1e15]}
  bias: &bias {in: S, shape: [columns], range: [-20000, 20000]}
  multipliers: &multipliers
    if: not is_float(T)
    doc: For each column, input scale times weight scale over output scale.
    in: f32
    shape: [columns]
    range: [0.0002, 0.004]
  input_zero_point: {if: not is_float(T), type: s32, value: -5, sweep: [-128, 0, 127]}
  panel: {type: size, value: column_tile}
  group: {type: size, value: depth_tile}
  zero_point_offset: {type: s32, value: a_offset}

algorithms:
  fused:
    doc: The result is clamp(activation(sum) + residual).
    operation: fused
    operation_count: 2 * rows * columns * depth
    derived: {is_fused: true}
    requires: is_float(T)
    args:
      has_residual: {type: size, value: 0, sweep: [1], doc: "If 0, `residual` is not read, and may be `c`."}
      residual: {in: f32, shape: [rows, columns], strides: [residual_stride], range: [-1e15, 1e15]}
      residual_stride: {type: stride}
      next_weight_bytes: {type: size, value: 0, sweep: [100000], doc: "A hint: the caller multiplies by this many bytes after `packed` next."}
      epilogue_params:
        struct: epilogue_params
        fields:
          activation: {type: u32, value: 0, sweep: [1, 4], doc: A uk_activation.}
          min: {type: f32, value: -inf, sweep: [-20]}
          max: {type: f32, value: inf, sweep: [30]}
    signature: [rows, columns, depth, a, a_stride, packed, c, c_stride, has_residual, residual, residual_stride, next_weight_bytes, epilogue_params]
    knobs:
      # Small enough that most sums are where the activations are not linear.
      bias: {range: [-8, 8]}
    sweeps:
      activations: {activation: [1, 2, 3, 4, 5, 6, 7], has_residual: [0, 1], depth: 1, min: [-inf, -0.1], max: 3}
      negative_clamp: {activation: 1, has_residual: [0, 1], min: -20, max: -1}
      residual_gaps: {activation: [1, 4], has_residual: 1, rows: 2 * row_tile + 1, residual_stride: 4 * columns + 12}
  pack:
    doc: >-
      Packs weights in panels of `panel` columns: the biases, the weights as [depth / group, panel,
      group], and for bytes the multipliers. Padding is zero.
    operation: pack
    template: gemm/pack.c.j2
    parameters: {vectors: 4}
    tile_name: any
    publish: []
    args:
      weights: *weights
      bias: {<<: *bias, doc: "For bytes, zero_point times the sum of the column's weights is subtracted from it."}
      multipliers: *multipliers
      zero_point: {if: not is_float(T), type: s32, value: -5, sweep: [-128, 0, 255]}
      panel: {type: size, value: 4, sweep: [8, 12, 16, 64]}
      group: {type: size, value: 1, sweep: [1 if is_float(T) else 2, 1 if is_float(T) else 4, 1 if is_float(T) else 8]}
      destination: {out: u32, shape: *packed}
    signature: [columns, depth, weights, bias, multipliers, zero_point, panel, group, destination]
    knobs:
      weights: {if: false}
      bias: {if: false}
      multipliers: {if: false}
      input_zero_point: {if: false}
      panel: {if: false}
      group: {if: false}

sweeps:
  # The sums that a saturating byte multiply-add would get wrong.
  extremes: {rows: row_tile, depth: [2, 64], data: [lowest, highest, opposite_extremes]}
  summation_order: {if: is_float(T), rows: [1, row_tile + 1], columns: [3, 2 * column_tile * panel_tile - 1], depth: [7, 67], data: exact_products}
  deep: {rows: row_tile + 1, depth: 1100}

variants:
  - {isa: scalar, algorithm: pack}
  - {isa: scalar, row_tile: 2, vectors: 4}
  - {isa: [sse2, neon, wasmsimd, sve, rvv], datatype: f32, row_tile: 1, splits: 4, when: rows == 1}
  # 20 accumulators, 5 inputs and 4 weights take 29 of AArch64's 32 registers.
  - {isa: neon, target: aarch64, datatype: f32, row_tile: 5, splits: 2, input_lanes: 4, when: rows > 4}
  - {isa: sve, datatype: f32, row_tile: 5, splits: 2, input_lanes: 4, when: rows > 4}
  - {isa: [sse2, neon, wasmsimd, sve, rvv], datatype: f32}
  - {isa: [sse2, wasmsimd], datatype: qs8, depth_tile: 2, row_tile: [1, 4], when: rows <= row_tile or row_tile == 4}
  # More rows would spill on ARMv7.
  - {isa: neon, datatype: qs8, depth_tile: 2, row_tile: [1, 2], when: rows <= row_tile or row_tile == 2}
  - {isa: neoni8mm, datatype: qs8, depth_tile: 8, vectors: 4, row_tile: [2, 6], when: rows <= row_tile or row_tile == 6}
  - {isa: [neondot, sve], datatype: qs8, depth_tile: 4, vectors: 4, input_lanes: 4, row_tile: [1, 4], when: rows <= row_tile or row_tile == 4}
  - {isa: rvv, datatype: qs8, row_tile: [1, 4], when: rows <= row_tile or row_tile == 4}
  - {isa: avx2, datatype: f32, row_tile: 1, splits: 4, when: rows == 1}
  - {isa: avx2, datatype: f32, row_tile: [2, 3], splits: 2, when: rows == row_tile}
  - {isa: avx2, datatype: f32, row_tile: [4, 6], when: rows <= row_tile or row_tile == 6}
  - {isa: avx512, datatype: f32, vectors: 4, row_tile: 1, splits: 2, when: rows == 1}
  - {isa: avx512, datatype: f32, vectors: 4, row_tile: [2, 4, 6], when: rows <= row_tile or row_tile == 6}
  - {isa: avx2, datatype: qs8, depth_tile: 2, row_tile: 1, splits: 2, when: rows == 1}
  - {isa: avx2, datatype: qs8, depth_tile: 2, row_tile: [2, 4], when: rows <= row_tile or row_tile == 4}
  # No machine or emulator has run these yet, so dispatch does not pick them.
  - {isa: avxvnni, datatype: qs8, depth_tile: 4, unsigned_a: true, row_tile: 1, splits: 4, when: false}
  - {isa: avxvnni, datatype: qs8, depth_tile: 4, unsigned_a: true, row_tile: 6, when: false}
  - {isa: avx512, datatype: qs8, depth_tile: 2, vectors: 4, row_tile: [1, 4], when: rows <= row_tile or row_tile == 4}
  - {isa: avx512vnni, datatype: qs8, depth_tile: 4, unsigned_a: true, vectors: 4, row_tile: 1, splits: 2, when: rows == 1}
  - {isa: avx512vnni, datatype: qs8, depth_tile: 4, unsigned_a: true, vectors: 4, row_tile: [2, 4, 6], when: rows <= row_tile or row_tile == 6}
  - {isa: scalar, datatype: f32, algorithm: fused, row_tile: 2, vectors: 4}
  - {isa: [sse2, neon, sve], datatype: f32, algorithm: fused, row_tile: 1, splits: 4, when: rows == 1}
  - {isa: neon, target: aarch64, datatype: f32, algorithm: fused, row_tile: 5, splits: 2, input_lanes: 4, when: rows > 4}
  - {isa: sve, datatype: f32, algorithm: fused, row_tile: 5, splits: 2, input_lanes: 4, when: rows > 4}
  - {isa: [sse2, neon, wasmsimd, sve, rvv], datatype: f32, algorithm: fused}
  # Half a panel of 16 has too few accumulators to hide the latency of FMA.
  - {isa: avx2, datatype: f32, algorithm: fused, row_tile: 4, vectors: 3, when: 16 < columns <= 24}
  - {isa: avx2, datatype: f32, algorithm: fused, row_tile: 1, splits: 4, when: rows == 1}
  - {isa: avx2, datatype: f32, algorithm: fused, row_tile: [2, 3], splits: 2, when: rows == row_tile}
  - {isa: avx2, datatype: f32, algorithm: fused, row_tile: [4, 6], when: rows <= row_tile or row_tile == 6}
  - {isa: avx512, datatype: f32, algorithm: fused, vectors: 4, row_tile: 1, splits: 2, when: rows == 1}
  - {isa: avx512, datatype: f32, algorithm: fused, vectors: 4, row_tile: [3, 6], when: rows <= row_tile or row_tile == 6}

shapes:
  - {rows: 196, columns: 512, depth: 512}
  - {rows: 1, columns: 1000, depth: 1280}
  - {rows: 13, columns: 37, depth: 71}

search:
  - {isa: [avx2, avx512, neon], datatype: f32, row_tile: [3, 4, 5, 6, 8], vectors: [2, 3, 4]}
  - {isa: [avx2, avx512, neon], datatype: qs8, depth_tile: 2, row_tile: [3, 4, 5, 6], vectors: [2, 4]}
