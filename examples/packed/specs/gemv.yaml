format: 1
family: gemv
doc: The product of packed 4-bit weights with a vector.

datatypes:
  f32: {}

template: gemv/kernel.c.j2
derived: {column_tile: lanes}
tile_name: c{column_tile}
publish: [column_tile]

args:
  columns: {type: size, tile: column_tile}
  block_count: {type: size, tile: 1}
  input: {in: f32, shape: [block_count, 32], range: [-1e6, 1e6], finite: true}
  weights: {in: u32, shape: &packed ["5 * round_up(columns, panel) * block_count"]}
  output: {out: f32, shape: [columns]}

knobs:
  blocks: &blocks {in: block_q4_0, shape: [columns, block_count]}
  panel: {type: size, value: column_tile}

algorithms:
  pack:
    doc: For each panel and block, 4 words of nibbles and then a float scale, as [5, panel].
    operation: pack
    template: gemv/pack.c.j2
    tile_name: any
    publish: []
    args:
      blocks: *blocks
      panel: {type: size, value: 4, sweep: [1, 8, 16]}
      destination: {out: u32, shape: *packed}
    signature: [columns, block_count, blocks, panel, destination]
    knobs: {blocks: {if: false}, panel: {if: false}}

variants:
  - {isa: scalar, algorithm: pack}
  - {isa: [scalar, sse2, avx2, avx512, neon, wasmsimd, sve, rvv]}

shapes:
  - {columns: 1024, block_count: 32}
