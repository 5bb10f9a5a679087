# yaml-language-server: $schema=schema.json
format: 1
family: "scale"
doc: Multiplies each element by a factor.

datatypes: # Each names the types that the arguments below use.
  f32: {T: f32}

template: scale/kernel.c.j2
parameters: {vectors: 2} # What a variant may set, with defaults.
derived: {unroll: vectors * lanes} # `lanes` counts the ISA's 32-bit lanes.
tile_name: u{unroll} # The end of each kernel's name.

args: # In the order of the C function's.
  count: {type: size, tile: unroll} # Swept around every edge of its tile.
  input: {in: T, shape: [count]} # Guard pages lie at both ends of each buffer.
  output: {out: T, shape: [count]}
  factor: {type: f32, value: 1.5, sweep: [0, -0.25]}

variants: # Lists multiply. Dispatch takes the first variant of the best ISA.
  - {isa: [scalar, sse2, avx2, avx512, neon, wasmsimd, sve, rvv]}

shapes: # What `ukgen bench` and `ukgen tune` time.
  - {count: 1000}
  - {count: 100000}

search: # What `ukgen tune` tries.
  - {isa: [sse2, avx2, avx512, neon, sve, rvv], vectors: [1, 2, 4, 8]}
