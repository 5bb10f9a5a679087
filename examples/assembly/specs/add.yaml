# Existing kernels, verified and dispatched as they are: ukgen verify --target x86_64 --target aarch64
format: 1
family: add
doc: The sum of two vectors.

datatypes:
  f32: {T: f32}

parameters: {step: 1}
operation_count: count

args:
  count: {type: size, tile: step}
  a: {in: T, shape: [count]}
  b: {in: T, shape: [count]}
  sum: {out: T, shape: [count], in_place: a}

variants:
  - {isa: avx2, target: x86_64, source: kernels/add_x86_64.S, symbol: add_avx, step: 8}
  # It has no remainder loop, so dispatch gives other sizes to the C kernel.
  - {isa: neon, target: aarch64, source: kernels/add_aarch64.S, symbol: add_neon, step: 4, requires: count % 4 == 0}
  - {isa: scalar, source: kernels/add.c, symbol: add_portable}

shapes:
  - {count: 4096}
