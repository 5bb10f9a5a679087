format: 1
family: blur
like: avgpool
datatypes:
  f32: {T: f32, S: f32}
variants:
  - {isa: scalar, algorithm: direct, when: rolling_loads < 7}
  - {isa: scalar, algorithm: separable, vectors: 1}
