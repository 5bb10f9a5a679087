format: 1
family: transpose
doc: Copies the bits of input[row][column] to output[column][row].

datatypes:
  x8: {T: u8}
  x16: {T: u16}
  x32: {T: u32}
  x64: {T: u64}

template: transpose/tiles.c.j2
parameters: {block_rows: 128, strip_columns: 16} # The cache block.
derived:
  row_tile: ceil_div(vector_bytes, sizeof(T))
  column_tile: 16 // sizeof(T)
tile_name: r{block_rows}c{strip_columns}
requires: [block_rows % 64 == 0, strip_columns % column_tile == 0]

args:
  rows: {type: size, tile: row_tile, blocks: [block_rows]}
  columns: {type: size, tile: column_tile, blocks: [strip_columns]}
  input: {in: T, shape: [rows, columns], strides: [input_stride]}
  input_stride: {type: stride}
  output: {out: T, shape: [columns, rows], strides: [output_stride]}
  output_stride: {type: stride}

algorithms:
  elements:
    doc: One element at a time.
    template: transpose/elements.c.j2
    derived: {row_tile: 4, column_tile: 2}
    args: {rows: {blocks: [16]}}
    tile_name: r16
  strided:
    doc: Strided loads, for vectors of any length.
    template: transpose/strided.c.j2
    derived: {row_tile: lanes, column_tile: 2}
    args: {rows: {blocks: [16]}}
    tile_name: r{row_tile}

sweeps:
  few_rows: {rows: [1, 2, 3, 4, 5], columns: [64, 66, 67, 131]}
  few_columns: {rows: [65, 128, 139], columns: [1, 2, 3, 5]}

variants:
  - {isa: scalar, algorithm: elements}
  - {isa: [sse2, avx2, avx512, neon, wasmsimd]}
  - {isa: rvv, algorithm: strided}
  # A gather reads one element at a time, so NEON's tiles serve wherever a row fills them.
  - {isa: sve, algorithm: strided, when: columns * sizeof(T) < 16}

shapes:
  - {rows: 64, columns: 64}
  - {rows: 200, columns: 300}
  - {rows: 4096, columns: 3}
  - {rows: 3, columns: 4096}

search:
  - {isa: [sse2, avx2, avx512, neon], block_rows: [64, 128, 256], strip_columns: [16, 32, 64]}
