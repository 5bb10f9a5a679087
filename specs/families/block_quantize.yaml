format: 1
family: block_quantize
doc: >-
  Quantizes rows to symmetric int8 in blocks of 32, as the activations of block_gemm. A block holds 32
  integers of `value_bytes` each, then a float scale, then the int32 sum of its integers times
  -weight_offset. A partial block is padded with zeros. A block with a NaN or an infinity has the scale NaN.

datatypes:
  f32: {}

template: block_quantize/kernel.c.j2
tile_name: b32

args:
  rows: {type: size, tile: 1}
  depth: {type: size, tile: 32}
  input: {in: f32, shape: [rows, depth], strides: [input_stride]}
  input_stride: {type: stride}
  value_bytes: {type: size, value: 1, sweep: [2], min: 1, max: 2}
  weight_offset: {type: size, value: 8, sweep: [0, 128], max: 128}
  output: {out: u32, shape: [rows, "ceil_div(depth, 32) * (8 * value_bytes + 2)"]}

sweeps:
  rounding: {rows: 3, depth: 64, value_bytes: [1, 2], data: [ties, near_threshold]}

variants:
  - {isa: [scalar, sse2, avx2, avx512, neon, wasmsimd, sve, rvv]}

shapes:
  - {rows: 32, depth: 4096}
