format: 1
family: blend
doc: a + weight * (b - a), for each element.

datatypes:
  f32: {T: f32}
  f16: {T: f16}

template: blend/kernel.c.j2
parameters: {vectors: 1}
derived: {unroll: vectors * lanes}
tile_name: u{unroll}

args:
  count: {type: size, tile: unroll}
  a: {in: T, shape: [count], range: [-1000, 1000]}
  b: {in: T, shape: [count], range: [-1000, 1000]}
  output: {out: T, shape: [count], in_place: a}
  weight: {type: f32, value: 0.25, sweep: [0, 0.9]}

variants:
  - {isa: [scalar, sse2, avx2, avx512, neon, wasmsimd]}

shapes:
  - {count: 2000}

search:
  - {isa: [sse2, avx2, avx512, neon], vectors: [1, 2, 4]}
