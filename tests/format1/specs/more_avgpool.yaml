format: 1
extend: avgpool
variants:
  - {isa: avx2, datatype: f32, algorithm: direct, vectors: 2, when: rolling_loads > 20 and is_dense}
  - {isa: avx2, datatype: f32, algorithm: square, window: 3, row_tile: 2, column_tile: 2, instead_of: demo_f32_avgpool__avx2_square_w3s1r3x3}
