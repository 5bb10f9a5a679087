format: 1
family: gavgpool
doc: The sum over rows for each channel, scaled and clamped.

datatypes: # Stored as T, summed as S.
  f32: {T: f32, S: f32}
  f16: {T: f16, S: f32}
  qu8: {T: u8, S: s32}
  qs8: {T: s8, S: s32}

parameters: {row_tile: 7, vectors: 1}
derived:
  channel_tile: vectors * lanes
  slab: 2048 # The maximum number of channels, folded or not, in scratch.
tile_name: r{row_tile}c{channel_tile}

args:
  rows: {type: size, tile: row_tile}
  channels: {type: size, tile: channel_tile}
  input: {in: T, shape: [rows, channels], strides: [input_stride], range: [-1e30, 1e30]}
  input_stride: {type: stride}
  scratch: {scratch: S, shape: [2 * (slab + vector_bytes)]}
  output: {out: T, shape: [channels]}
  params:
    fields:
      multiplier:
        type: f32
        value: (1 if is_float(T) else input_scale / output_scale) / rows
      min: {type: S, value: lowest(T), sweep: [-0.25 if is_float(T) else lowest(T) + 120]}
      max: {type: S, value: highest(T), sweep: [0.125 if is_float(T) else lowest(T) + 135]}
      bias:
        if: not is_float(T)
        doc: Added to the sum; -rows times the input's zero point.
        type: s32
        value: -rows * input_zero_point
      output_zero_point: &zero_point
        if: not is_float(T)
        type: s32
        value: lowest(T) + 128
        sweep: [lowest(T), lowest(T) + 77, highest(T)]

knobs:
  input_zero_point: *zero_point
  input_scale: &scale {if: not is_float(T), type: f32, value: 1, sweep: [0.01, 0.37, 4, 100]}
  output_scale: *scale

# A float sum keeps its error bound while no element passes through more than 160 additions.
algorithms:
  unipass:
    doc: One pass over at most row_tile rows.
    template: gavgpool/unipass.c.j2
    args:
      rows: {max: row_tile}
      zero: &zero {in: T, shape: [channels], range: [0, 0], doc: Zeros that replace missing rows.}
    signature: [rows, channels, input, input_stride, zero, output, params]
    requires: row_tile <= 32
  multipass:
    doc: row_tile rows a pass, through a buffer of sums.
    template: gavgpool/multipass.c.j2
    args:
      rows: {min: row_tile + 1, max: 128 * row_tile, blocks: [128 * row_tile]}
      zero: *zero
      buffer: {scratch: S, shape: [channels]}
    signature: [rows, channels, input, input_stride, zero, buffer, output, params]
    requires: row_tile <= 32
  folded:
    doc: Sums rows in registers, row_tile at a time, and treats several dense rows as one wide row.
    template: gavgpool/folded.c.j2
    parameters: {row_tile: 4, narrow: true}
    derived:
      # Blocks of rows are summed as P, and blocks as S. The sum of 256 bytes fits 16 bits.
      P: S if is_float(T) or not narrow else (u16 if T == u8 else s16)
      block_rows: 112 if is_float(T) else 256
      most_rows: 32 * block_rows if is_float(T) else 32768 # The sum of 256 times as many bytes fits 31 bits.
      channel_tile: vectors * (vector_bytes if sizeof(P) == 2 else lanes)
      long_row: slab if T == f16 else 256 # The target width of a folded row.
    args:
      rows: {blocks: [block_rows, 2 * block_rows]}
      channels: {blocks: [slab, 2 * slab]}
    requires:
      - row_tile <= 14
      - rows <= most_rows or (input_stride == channels * sizeof(T) and rows * channels <= 256 * most_rows)
    sweeps:
      folds: {rows: [49, 131, 515, 2100], channels: [1, 2, 3, 8, 17, 24, 72]}
      # Enough rows to fold, but a folded row would exceed the slab.
      widest_fold: {rows: 131, channels: [slab // 2 - 1, slab - 1]}
      in_registers: {if: is_float(T), rows: [32, 289], channels: [lanes, 5 * lanes + 1, 11 * lanes + 1, 12 * lanes, 12 * lanes + 1], input_stride: [channels * sizeof(T), (channels + 1) * sizeof(T)]}
      # Each number of accumulators has its own branch. The last vector is partial, and no row is left over.
      register_counts: {if: is_float(T), rows: 32, channels: [lanes + 1, 2 * lanes + 1, 3 * lanes + 1, 4 * lanes + 1, 6 * lanes + 1, 7 * lanes + 1, 8 * lanes + 1, 9 * lanes + 1, 10 * lanes + 1], input_stride: (channels + 1) * sizeof(T)}
      folded_blocks: {rows: [256 * block_rows, 256 * block_rows + 300], channels: [1, 3], data: [random, lowest, highest]}
      full_blocks: {rows: [block_rows, 2 * block_rows + 1], input_stride: (channels + 1) * sizeof(T), data: [lowest, highest]}
      max_rows: {rows: most_rows, channels: 3, input_stride: 4 * sizeof(T), data: tenths}
      max_folded_rows: {if: is_float(T), rows: 64 * most_rows, channels: 4, data: tenths}
      max_rows_in_registers: {if: is_float(T), rows: 256 * most_rows // channels, channels: 6 * lanes + 1, data: tenths}
      absorbed_terms: {if: T == f32, rows: 256 * most_rows // channels, channels: 11, data: absorbed_terms}
      largest_sum: {if: T == u8, rows: 256 * most_rows, channels: 1, data: highest}

variants:
  - {isa: scalar, algorithm: [unipass, multipass]}
  - {isa: [avx2, avx512], algorithm: [unipass, multipass], vectors: 2}
  - {isa: [sse2, neon, wasmsimd, sve, rvv], datatype: [f32, qs8], algorithm: [unipass, multipass], vectors: 2}
  - {isa: scalar, algorithm: folded, narrow: false}
  - {isa: [sse2, avx2, avx512, neon, wasmsimd, sve, rvv], datatype: [f32, qu8, qs8], algorithm: folded}
  - {isa: [sse2, neon, wasmsimd, rvv], datatype: f16, algorithm: folded}
  - {isa: [f16c, avx2, avx512, neonfp16, sve], datatype: f16, algorithm: folded, row_tile: 7, vectors: 2}

search:
  - {isa: [sse2, avx2, avx512, neon], algorithm: folded, row_tile: [3, 4, 5, 7, 8], vectors: [1, 2, 4]}

shapes:
  - {rows: 49, channels: 1280}
  - {rows: 49, channels: 2048}
  - {rows: 196, channels: 480}
  - {rows: 3136, channels: 72}
  - {rows: 12544, channels: 32}
  - {rows: 50176, channels: 3}
