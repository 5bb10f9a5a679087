family: third
datatypes: {bf16: {T: bf16}, f16: {T: f16}}
template: third.c.j2
parameters: {defect: none}
tile_name: "{defect}"
parallel: count
args:
  count: {type: size, tile: lanes}
  input: {in: T, shape: [count]}
  output: {out: T, shape: [count]}
variants:
  - {isa: [scalar, sse2, neon]}
  - {isa: scalar, defect: inexact, when: false}
shapes: [{count: 64}]
