family: negate
datatypes: {q4: {}}
template: negate.c.j2
parameters: {defect: none}
tile_name: "{defect}"
args:
  count: {type: size, tile: 1}
  input: {in: block_q4, shape: [count]}
  output: {out: block_q4, shape: [count], in_place: input}
variants:
  - {isa: scalar, defect: [none, last_byte]}
