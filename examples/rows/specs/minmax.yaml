format: 1
family: minmax
doc: The minimum and the maximum of each row of a matrix of finite numbers.

datatypes:
  f32: {T: f32}
  f16: {T: f16}

template: minmax/kernel.c.j2
parameters: {vectors: 2}
derived: {unroll: vectors * lanes}
tile_name: c{unroll}
parallel: rows

args:
  rows: {type: size, tile: 1}
  columns: {type: size, tile: unroll}
  input: {in: T, shape: [rows, columns], strides: [input_stride], finite: true}
  input_stride: {type: stride}
  minimum: {out: T, shape: [rows]}
  maximum: {out: T, shape: [rows]}

variants:
  - {isa: [scalar, sse2, avx2, avx512, neon, wasmsimd, sve, rvv]}

shapes:
  - {rows: 16, columns: 1000}

search:
  - {isa: [sse2, avx2, avx512, neon, sve, rvv], vectors: [1, 2, 4]}
