format: 1
extend: maxpool
variants:
  - {isa: avx2, datatype: f32, algorithm: direct, vectors: 3, when: wastes_lanes and extent_width < 4}
