format: 1
family: matmul
doc: >-
  The product of `a` and `b`, read in place. A sum starts at zero, or with `accumulates` at the element
  of `c`, and adds the products in depth order, as `gemm` does.

datatypes:
  f32: {T: f32}

template: matmul/tile.c.j2
parameters: {row_tile: 4, vectors: 2}
derived: {column_tile: vectors * lanes}
tile_name: r{row_tile}c{column_tile}
operation_count: 2 * rows * columns * depth
publish: [row_tile]

args:
  rows: {type: size, tile: row_tile}
  columns: {type: size, tile: column_tile}
  depth: {type: size, tile: 1, sweep: [17]}
  a: {in: T, shape: [rows, depth], strides: [a_stride], range: [-1e15, 1e15]}
  a_stride: {type: stride}
  b: {in: T, shape: [depth, columns], strides: [b_stride], range: [-1e15, 1e15]}
  b_stride: {type: stride}
  c: {inout: T, shape: [rows, columns], strides: [c_stride], range: [-1e30, 1e30]}
  c_stride: {type: stride}
  accumulates: {type: u32, value: 1, sweep: [0]}

algorithms:
  transposed:
    doc: The product of `a` and the transpose of `b`, for one or two rows.
    operation: transposed
    template: matmul/transposed.c.j2
    parameters: {row_tile: 1}
    args:
      depth: {tile: 16, min: 4}
      b: {shape: [columns, depth]}

sweeps:
  summation_order: {rows: row_tile + 1, columns: 2 * column_tile - 1, depth: 67, data: exact_products}

variants:
  - {isa: scalar, row_tile: 2, vectors: 2}
  - {isa: [sse2, avx2, avx512, neon, wasmsimd, sve, rvv], row_tile: 1, vectors: 8, when: rows == 1}
  - {isa: [avx2, avx512], row_tile: 2, vectors: 4, when: rows == 2}
  - {isa: avx2, row_tile: [4, 6], when: rows <= row_tile or row_tile == 6}
  - {isa: avx512, row_tile: [4, 6], vectors: 4, when: rows <= row_tile or row_tile == 6}
  - {isa: neon, target: aarch64, row_tile: 4, vectors: 4}
  - {isa: [sse2, neon, wasmsimd, sve, rvv]}
  - {isa: [scalar, sse2, avx2, avx512, neon, wasmsimd, rvv], algorithm: transposed}

shapes:
  - {rows: 64, columns: 64, depth: 64}
  - {rows: 1, columns: 64, depth: 300}
