format: 1
family: rowsum
doc: The unscaled sum over rows for each channel. Operators add these up for inputs of any height.
like: gavgpool

datatypes:
  f32: {T: f32, S: f32}
  f16: {T: f16, S: f32}
  qu8: {T: u8, S: s32}
  qs8: {T: s8, S: s32}

derived: {skips_gaps: false}
publish: [skips_gaps] # Whether narrow rows are summed as fast in place as after packing.

args:
  output: {out: S}
  params: {if: false}
knobs:
  input_zero_point: {if: false}
  input_scale: {if: false}
  output_scale: {if: false}

algorithms:
  masked:
    doc: For narrow rows with gaps. A masked load reads several rows, and no byte between them.
    template: gavgpool/masked.c.j2
    parameters: {row_tile: 4}
    derived:
      skips_gaps: true
      block_turns: 64 # The sum of 4 * 64 bytes fits 16 bits.
      load_bytes: vector_bytes // 2 if T == f16 else vector_bytes
    tile_name: r{row_tile}
    args:
      channels: {tile: 2}
      scratch: {shape: [0]}
    requires:
      - row_tile == 4 and vectors == 1
      - channels * sizeof(T) <= input_stride and 2 * input_stride <= load_bytes
      # A load is over half used, so floats have under 64 blocks, and at most 160 additions. A sum of bytes fits 31 bits.
      - rows * input_stride <= 32 * 4 * block_turns * load_bytes if is_float(T) else rows <= 4194304
    sweeps:
      strides: {channels: [1, 3], input_stride: [3 * sizeof(T), 4 * sizeof(T), 7 * sizeof(T), load_bytes // 2], rows: [1, 67, 130, 5500]}
      widest: {channels: load_bytes // 2 // sizeof(T) - 1, input_stride: load_bytes // 2, rows: [511, 512, 521], data: [random, lowest, highest]}
      max_rows: {channels: 1, input_stride: 2 * sizeof(T), rows: 64 * block_turns * load_bytes // sizeof(T) if is_float(T) else 4194304, data: [tenths, highest]}

variants:
  - {isa: avx512, algorithm: masked, when: input_stride > channels * sizeof(T)}
  - {isa: scalar, algorithm: folded, narrow: false}
  - {isa: [sse2, avx2, avx512, neon, wasmsimd, sve, rvv], datatype: [f32, qu8, qs8], algorithm: folded}
  - {isa: [sse2, neon, wasmsimd, rvv], datatype: f16, algorithm: folded}
  - {isa: [f16c, avx2, avx512, neonfp16, sve], datatype: f16, algorithm: folded, row_tile: 7, vectors: 2}

shapes:
  - {rows: 3136, channels: 72}
  - {rows: 50176, channels: 3}

search:
  - {isa: [sse2, avx2, avx512, neon], algorithm: folded, row_tile: [3, 4, 5, 7, 8], vectors: [1, 2, 4]}
