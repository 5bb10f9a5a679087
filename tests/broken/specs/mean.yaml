family: mean
doc: The clamped mean of each column, written to two rows.
datatypes:
  f32: {T: f32, S: f32}
  u8: {T: u8, S: s32}
template: mean.c.j2
parameters: {fault: none}
tile_name: "{fault}"
args:
  rows: {type: size, tile: 2, blocks: [300]}
  columns: {type: size, tile: lanes}
  input: {in: T, shape: [rows, columns], strides: [input_stride], range: [-1e30, 1e30]}
  input_stride: {type: stride}
  output: {out: T, shape: [2, columns], strides: [output_stride]}
  output_stride: {type: stride}
  maximum: {type: S, value: highest(T), sweep: [1]}
sweeps:
  tall: {rows: 300, data: highest}
variants:
  - isa: scalar
    datatype: f32
    fault:
      - none
      - over_read
      - under_read
      - over_write
      - under_write
      - gap_write
      - changed_input
      - ignored_stride
      - ignored_clamp
      - lost_nan
      - endless_loop
      - trap
      - wild_pointer
  - {isa: scalar, datatype: u8, fault: [none, overflow16, wrong_rounding]}
  - isa: [sse2, avx512, neon, wasmsimd, sve, rvv]
    datatype: f32
    fault: [none, skipped_tail, whole_tail_load, whole_tail_store]
  - {isa: avx512, datatype: f32, fault: [under_read, endless_loop, trap]}
  - {isa: sse2, datatype: f32, fault: [newer_instruction, flush_mode]}
