family: fill
datatypes: {u8: {}}
template: fill.c.j2
args:
  rows: {type: size, tile: 2}
  count: {type: size, tile: 2}
  output: {out: u8, shape: [rows, count], strides: [stride], alignment: 128}
  stride: {type: stride}
variants: [{isa: scalar}]
shapes: [{rows: 3, count: 8}]
