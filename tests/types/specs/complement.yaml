family: complement
datatypes: {u4: {T: u4}, s4: {T: s4}}
template: complement.c.j2
parameters: {defect: none}
tile_name: "{defect}"
parallel: rows
args:
  rows: {type: size, tile: 1}
  count: {type: size, tile: 2}
  input: {in: T, shape: [rows, count]}
  output: {out: T, shape: [rows, count]}
variants:
  - {isa: scalar}
  - {isa: scalar, datatype: u4, defect: odd_count, when: false}
