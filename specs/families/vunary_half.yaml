format: 1
family: vunary_half
doc: A function of each 16-bit float, computed in f32 and rounded once.
like: vunary
reference: vunary.py

datatypes:
  f16: {T: f16}
  bf16: {T: bf16}

sweeps:
  every_pattern: {data: every_pattern, count: 65536}

variants:
  - isa: avx2
    algorithm: &functions [exp, sigmoid, tanh, log, erf, gelu, gelu_tanh, silu, hard_swish]
    vectors: 4
  - {isa: avx512, algorithm: *functions, vectors: 2}
  - {isa: [scalar, sse2, wasmsimd, sve, rvv], algorithm: *functions, vectors: 1}
  - {isa: neon, datatype: bf16, algorithm: *functions, vectors: 1}
  - {isa: neonfp16, datatype: f16, algorithm: *functions, vectors: 1}

shapes:
  - {count: 65536}

search:
  - {isa: [sse2, avx2, avx512, neon], algorithm: *functions, vectors: [1, 2, 4, 6, 8]}
