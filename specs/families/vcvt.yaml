format: 1
family: vcvt
doc: Converts each element.

datatypes:
  f16_f32: {I: f16, O: f32}
  f32_f16: {I: f32, O: f16}
  bf16_f32: {I: u16, O: f32}
  f32_bf16: {I: f32, O: u16}
  qs8_f32: {I: s8, O: f32}
  f32_qs8: {I: f32, O: s8}
  qu8_f32: {I: u8, O: f32}
  f32_qu8: {I: f32, O: u8}

template: vcvt/convert.c.j2
parameters: {vectors: 2}
derived:
  unroll: vectors * lanes
  Q: O if I == f32 else I # The type that is not f32.
tile_name: u{unroll}

args:
  count: {type: size, tile: unroll, blocks: [16 * lanes]}
  input: {in: I, shape: [count]}
  output: {out: O, shape: [count]}
  params:
    if: sizeof(I) == 1 or sizeof(O) == 1
    struct: vcvt_params
    fields:
      scale: {type: f32, value: 0.05, sweep: [0.01, 0.37, 1, 100]}
      zero_point: {type: s32, value: lowest(Q) + 131, sweep: [lowest(Q), lowest(Q) + 76, highest(Q)]}

algorithms:
  int16:
    doc: Integer operations on 16-bit lanes, and no conversion instruction.
    template: vcvt/int16.c.j2
    derived: {unroll: 2 * vectors * lanes}
  int32:
    doc: Integer operations on 32-bit lanes, and no conversion instruction.
    template: vcvt/int32.c.j2
  stream:
    doc: Non-temporal stores, for outputs larger than the caches.
    args: {count: {min: lanes}}

sweeps:
  # All 65,536 halves, by class.
  positive_normal: {if: I == f16, data: positive_normal, count: 30720}
  negative_normal: {if: I == f16, data: negative_normal, count: 30720}
  positive_zero: {if: I == f16, data: positive_zero}
  negative_zero: {if: I == f16, data: negative_zero}
  positive_subnormal: {if: I == f16, data: positive_subnormal, count: 1023}
  negative_subnormal: {if: I == f16, data: negative_subnormal, count: 1023}
  positive_infinity: {if: I == f16, data: positive_infinity}
  negative_infinity: {if: I == f16, data: negative_infinity}
  positive_nan: {if: I == f16, data: positive_nan, count: 1023}
  negative_nan: {if: I == f16, data: negative_nan, count: 1023}
  # Each half, the tie above it, and the floats adjacent to that tie.
  half_boundaries: {if: O == f16, data: half_boundaries, count: 4 * 65536}
  every_pattern: {if: sizeof(I) < 4, data: every_pattern, count: 65536 if sizeof(I) == 2 else 256}
  bfloat_boundaries: {if: O == u16, data: bfloat_boundaries, count: 4 * 65536}
  ties: {if: sizeof(O) == 1, data: ties, count: 1800, scale: [0.01, 0.37, 1, 2], zero_point: [2, 3]}
  any_bits: {if: I == f32, data: any_bits, count: 50000}

variants: # specs/tuning/vcvt.yaml has the conditions under which dispatch prefers `stream`.
  - {isa: [avx2, avx512], datatype: [f16_f32, f32_f16, bf16_f32, qs8_f32, qu8_f32], algorithm: stream, vectors: 4}
  - {isa: [avx2, avx512], vectors: 4}
  - {isa: [scalar, sve, rvv], vectors: 2}
  - {isa: [f16c, neonfp16], datatype: [f16_f32, f32_f16], vectors: 4}
  - {isa: [sse2, sse41, neon, wasmsimd], datatype: f16_f32, algorithm: [int32, int16], vectors: 2}
  - {isa: sse41, datatype: f32_f16, vectors: 2}
  - {isa: [sse2, neon, wasmsimd], datatype: [f32_f16, bf16_f32, f32_bf16, qs8_f32, f32_qs8, qu8_f32, f32_qu8], vectors: 2}

shapes:
  - {count: 1024}
  - {count: 65536}
  - {count: 16777216}

search:
  - {isa: [sse2, avx2, avx512, neon], vectors: [1, 2, 4, 8]}
