family: copy
datatypes: {f32: {}}
parameters: {label: none}
tile_name: "{label}"
args:
  rows: {type: size, tile: 2}
  count: {type: size, tile: 2}
  input: {in: f32, shape: [rows, count], indirect: true}
  output: {out: f32, shape: [rows, count], indirect: true}
variants:
  - isa: scalar
    symbol: copy_rows
    source: &source
      file: vendor/src/copy.c
      defines: {INPUT_ROW: "input[row]"}
      c_types: {input: const float**, output: float**}
  - isa: scalar
    label: strided
    symbol: copy_rows
    source: {<<: *source, defines: {INPUT_ROW: "(input[0] + (row ? input[1] - input[0] : 0) * (ptrdiff_t) row)"}}
shapes: [{rows: 3, count: 8}]
