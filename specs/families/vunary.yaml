format: 1
family: vunary
doc: A function of each element.

datatypes:
  f32: {T: f32}

template: vunary/primitive.c.j2
parameters: {vectors: 2}
derived: {unroll: vectors * lanes}
tile_name: u{unroll}

args:
  count: {type: size, tile: unroll}
  input: {in: T, shape: [count]}
  output: {out: T, shape: [count], in_place: input}

# An algorithm's name starts with that of its function in ukgen.model.functions, which has the error
# bound. A knob named max_ulp replaces the bound's term in ULP.
algorithms:
  exp: &exp {operation: exp, template: vunary/exp.c.j2, knobs: &bound {max_ulp: {type: f32, value: 3}}}
  sigmoid: &sigmoid {operation: sigmoid, template: vunary/pipelined.c.j2, knobs: *bound}
  tanh: {operation: tanh, template: vunary/pipelined.c.j2, knobs: *bound}
  log: {operation: log}
  erf: {operation: erf}
  gelu: {operation: gelu}
  gelu_tanh: {operation: gelu_tanh}
  silu: {operation: silu, template: vunary/pipelined.c.j2}
  hard_swish: {operation: hard_swish}
  # For vectors of 16 floats, two of which hold a table. The error bound needs a fused multiply-add.
  exp_table: {<<: *exp, template: vunary/exp_table.c.j2, requires: lanes == 16}
  sigmoid_table: {<<: *sigmoid, template: vunary/sigmoid_table.c.j2, requires: lanes == 16}

sweeps:
  dense: {if: T == f32, data: dense, count: 200000}
  any_bits: {if: T == f32, data: any_bits, count: 100000}
  boundaries: {if: T == f32, data: boundaries, count: 40000}

variants:
  - {isa: avx512, algorithm: exp_table, vectors: 8}
  - {isa: avx512, algorithm: sigmoid_table, vectors: 4}
  - {isa: [avx2, avx512], algorithm: [tanh, log, erf, gelu, gelu_tanh, silu, hard_swish], vectors: 4}
  - {isa: avx2, algorithm: [exp, sigmoid], vectors: 4}
  - isa: [scalar, sse2, neon, wasmsimd, sve, rvv]
    algorithm: &functions [exp, sigmoid, tanh, log, erf, gelu, gelu_tanh, silu, hard_swish]

shapes:
  - {count: 65536}

search:
  - {isa: [sse2, avx2, avx512, neon], algorithm: *functions, vectors: [1, 2, 4, 6, 8]}
  - {isa: avx512, algorithm: [exp_table, sigmoid_table], vectors: [2, 4, 6, 8]}
