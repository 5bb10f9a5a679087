format: 1
family: argmax
doc: The index of the first maximum of each row. A NaN is greater than any number.

datatypes:
  f32: {T: f32}
  f16: {T: f16}
  bf16: {T: bf16}

schedule: elementwise
rowwise: true
template: argmax/rows.c.j2
parameters: {vectors: 4}
derived: {unroll: vectors * lanes, batch_rows: 8}
tile_name: u{unroll}

args:
  rows: {type: size, tile: 1, blocks: [batch_rows]}
  columns: {type: size, tile: unroll, blocks: [2 * unroll], max: 2147483647} # Lanes hold 32-bit indices.
  input: {in: T, shape: [rows, columns], strides: [input_stride]}
  input_stride: {type: stride}
  output: {out: s64, shape: [rows, 1], strides: [output_stride]}
  output_stride: {type: stride}

algorithms:
  columns:
    doc: The index of the first maximum of each column. A NaN is greater than any number.
    operation: columns
    template: argmax/columns.c.j2
    parameters: {vectors: 2}
    derived: {row_tile: 8, block_columns: 1024}
    args:
      rows: {tile: 2, blocks: [row_tile], max: 2147483647}
      columns: {blocks: [block_columns]}
      output: {shape: [1, columns]}

sweeps:
  patterns:
    data: [ties, nans, zeros, infinities, subnormals]
    rows: 19
    columns: [1, 3, lanes + 1, 2 * unroll - 1, 2 * unroll, 5 * unroll + 3]
  each_index: {data: diagonal, rows: 3 * unroll + 5, columns: [lanes, unroll + 3, 3 * unroll + 5]}

variants:
  - {isa: avx2}
  - {isa: avx2, algorithm: columns}
  - {isa: [scalar, sse2, avx512, neon, wasmsimd, sve, rvv], vectors: 2}
  - {isa: [scalar, sse2, avx512, neon, wasmsimd, sve, rvv], algorithm: columns, vectors: 1}

shapes:
  - {rows: 1024, columns: 10}
  - {rows: 256, columns: 100}
  - {rows: 32, columns: 1000}
  - {rows: 2, columns: 50000}

search:
  - {isa: [sse2, avx2, avx512, neon], vectors: [2, 4, 8]}
