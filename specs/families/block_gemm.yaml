format: 1
family: block_gemm
doc: >-
  The product of activations from block_quantize with packed block-quantized weights, then the bias and the
  fused epilogue. The integer sum of each block of 32 is exact, and the blocks are added in depth order.

datatypes:
  qb4: {bits: 4}
  qb8: {bits: 8}

template: block_gemm/tile.c.j2
parameters:
  row_tile: 4
  vectors: 2
  panel_tile: 1 # Tiles of few rows read several panels at once.
  product: mul_i32 # The primitive that multiplies.
derived:
  column_tile: vectors * lanes
  depth_tile: 1 if product == "mul_i32" else 2 if product == "mul_add_i16" or product == "dot2_s16" else 8 if product == "dot8x2_s8" else 4
  value_bits: bits
  a_bytes: 2 if depth_tile == 2 else 1
  # Packed values are unsigned, except whole bytes for a signed dot product.
  value_offset: 8 if bits == 4 else 0 if product == "dot4_s8" or product == "dot4_symmetric_s8" or product == "dot8x2_s8" else 128
tile_name: r{row_tile}c{column_tile}
operation_count: 2 * rows * columns * 32 * block_count
# Weights for a kernel are packed with panel = column_tile, group = depth_tile and weight_offset = value_offset.
# Its activations are quantized with that weight_offset, and value_bytes = a_bytes.
publish: [row_tile, column_tile, depth_tile, a_bytes, value_offset, value_bits]
requires:
  - bits == 4 or not (product == "mul_add_i16" or product == "mul_add_first_s8" or product == "dot2_u8_s8")
  - column_tile % 2 == 0
  - scale_bytes == 2 or scale_bytes == 4

args:
  rows: {type: size, tile: row_tile}
  columns: {type: size, tile: column_tile * panel_tile}
  block_count: {type: size, tile: 1}
  a: {doc: From block_quantize., in: u32, shape: [rows, block_count * (8 * value_bytes + 2)]}
  packed:
    doc: From the family's pack kernel.
    in: u32
    shape: ["round_up(columns, panel) * (2 * scale_bytes + block_count * (4 * bits + scale_bytes)) // 4"]
  scale_bytes: {doc: 2 for f16 scales and 4 for f32., type: size, value: 2, sweep: [4]}
  has_residual: {type: size, value: 1, sweep: [0]}
  residual: {in: f32, shape: [rows, columns], strides: [residual_stride], range: [-1e15, 1e15]}
  residual_stride: {type: stride}
  c: {out: f32, shape: [rows, columns], strides: [c_stride]}
  c_stride: {type: stride}
  params:
    struct: epilogue_params
    fields:
      activation: {type: u32, value: 0, sweep: [1, 2, 3, 4, 5, 6, 7]}
      min: {type: f32, value: -inf, sweep: [-2]}
      max: {type: f32, value: inf, sweep: [3]}

knobs:
  # Packing `values` gives `packed`, and likewise for `a`.
  values: {in: s8, shape: [columns, 32 * block_count], range: &range ["-8 if bits == 4 else -128", "7 if bits == 4 else 127"]}
  weight_scales: {in: f32, shape: [columns, block_count], range: [-65504, 65504], finite: true}
  bias: &bias {in: f32, shape: [columns], range: [-1e15, 1e15]}
  a_values: {in: s8, shape: [rows, 32 * block_count], range: [-127, 127]}
  a_scales: {in: f32, shape: [rows, block_count], range: [-1e15, 1e15]}
  panel: {type: size, value: column_tile}
  group: {type: size, value: depth_tile}
  value_bytes: {type: size, value: a_bytes}
  weight_offset: {type: size, value: value_offset}

algorithms:
  pack:
    doc: >-
      Packs weights in panels of `panel` columns, with `weight_offset` added to each value. block_quantization.h
      describes the layout.
    operation: pack
    template: block_gemm/pack.c.j2
    tile_name: any
    publish: []
    requires:
      - panel % 2 == 0 and (group == 1 or group == 2 or group == 4 or group == 8)
      - weight_offset == value_offset or (bits == 8 and weight_offset == 0)
    args:
      columns: {tile: 4}
      depth: {type: size, tile: 32}
      weights: {in: s8, shape: [columns, depth], range: *range}
      scales: {doc: "With a scale_bytes of 2, rounded to f16.", in: f32, shape: [columns, "ceil_div(depth, 32)"], range: [-65504, 65504], finite: true}
      bias: *bias
      panel: {type: size, value: 4, sweep: [2, 12, 16]}
      group: {type: size, value: 4, sweep: [1, 2, 8]}
      weight_offset: {type: size, value: value_offset, sweep: ["8 if bits == 4 else 0"]}
      destination:
        out: u32
        shape: ["round_up(columns, panel) * (2 * scale_bytes + ceil_div(depth, 32) * (4 * bits + scale_bytes)) // 4"]
    signature: [columns, depth, weights, scales, scale_bytes, bias, panel, group, weight_offset, destination]
    knobs:
      values: {if: false}
      weight_scales: {if: false}
      bias: {if: false}
      a_values: {if: false}
      a_scales: {if: false}
      panel: {if: false}
      group: {if: false}
      value_bytes: {if: false}
      weight_offset: {if: false}

sweeps:
  # The sums that a saturating or 16-bit multiply-add would get wrong.
  extremes: {scale_bytes: [2, 4], data: [lowest, highest, extreme_blocks]}
  huge_scales: {scale_bytes: 4, data: huge_scales}
  tiny_scales: {scale_bytes: 4, has_residual: 0, data: tiny_scales}
  epilogue: {activation: [0, 1, 2, 3, 4, 5, 6, 7], has_residual: [0, 1], min: [-inf, -2], data: unit_sums}
  deep: {rows: row_tile + 1, block_count: 40}

variants:
  - {isa: scalar, algorithm: pack}
  - {isa: scalar, row_tile: 1, vectors: 4}
  - {isa: [sse2, wasmsimd], datatype: qb4, product: mul_add_i16, row_tile: [1, 3], when: &rows rows == 1 or row_tile > 1}
  - {isa: [sse2, wasmsimd], datatype: qb8, product: dot2_s16, row_tile: [1, 3], when: *rows}
  # The Arm and RISC-V tiles follow the estimates of `ukgen analyze`. Larger ones spill.
  - {isa: neon, datatype: qb4, product: mul_add_first_s8, row_tile: [1, 3], when: *rows}
  - {isa: neon, datatype: qb8, product: dot4_symmetric_s8, row_tile: [1, 3], when: *rows}
  - {isa: rvv, datatype: qb4, product: mul_add_i16, vectors: 4, row_tile: [1, 3], when: *rows}
  - {isa: rvv, datatype: qb8, row_tile: [1, 4], when: *rows}
  - {isa: sve, product: dot4_s8, row_tile: 1, when: rows == 1}
  - {isa: neondot, product: dot4_s8, row_tile: 1, panel_tile: 4, when: rows == 1}
  - {isa: [neondot, sve], product: dot4_s8}
  - {isa: neoni8mm, product: dot8x2_s8, row_tile: 1, panel_tile: 4, when: rows == 1}
  - {isa: neoni8mm, product: dot8x2_s8}
  - {isa: [avx2, avx512], datatype: qb4, product: dot2_u8_s8, row_tile: 1, panel_tile: 4, when: rows == 1}
  - {isa: avx2, datatype: qb4, product: dot2_u8_s8, row_tile: 2, panel_tile: 2, when: rows == 2}
  - {isa: avx2, datatype: qb4, product: dot2_u8_s8, row_tile: 3, when: rows == 3}
  - {isa: [avx2, avx512], datatype: qb4, product: dot2_u8_s8}
  - {isa: avx2, datatype: qb8, product: dot4_symmetric_s8, row_tile: 1, panel_tile: 4, when: rows == 1}
  - {isa: avx2, datatype: qb8, product: dot4_symmetric_s8, row_tile: 2, panel_tile: 2, when: rows == 2}
  - {isa: avx2, datatype: qb8, product: dot4_symmetric_s8}
  - {isa: avx512, datatype: qb8, product: dot2_s16, row_tile: 1, panel_tile: 4, when: rows == 1}
  - {isa: avx512, datatype: qb8, product: dot2_s16}
  # No machine or emulator has run these yet.
  - {isa: avxvnni, product: dot4_u8_s8, row_tile: 1, panel_tile: 2, when: false}
  - {isa: avxvnni, product: dot4_u8_s8, when: false}
  - {isa: avx512vnni, product: dot4_u8_s8, row_tile: 1, panel_tile: 4, when: rows == 1}
  - {isa: avx512vnni, product: dot4_u8_s8}

shapes:
  - {rows: 1, columns: 4096, block_count: 128}
  - {rows: 32, columns: 1024, block_count: 64}
