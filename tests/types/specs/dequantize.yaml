family: dequantize
datatypes: {f32: {T: f32}, bf16: {T: bf16}}
template: dequantize.c.j2
parameters: {defect: none}
tile_name: "{defect}"
args:
  rows: {type: size, tile: 1}
  count: {type: size, tile: 1, max: 300}
  blocks: {in: block_q4, shape: [rows, count], strides: [block_stride]}
  block_stride: {type: stride}
  output: {out: T, shape: [rows, count, 32]}
variants:
  - {isa: scalar}
  - {isa: scalar, datatype: f32, defect: [unsigned, zero_scale], when: false}
shapes: [{rows: 2, count: 8}]
