format: 1
operator: matmul
doc: >-
  The products of matrices of floats: `a` is [..., rows, depth], `b` is [..., depth, columns], and
  `output` is [..., rows, columns]. The leading axes of `a` and `b` are broadcast.
schedule: matmul

tensors:
  a: {in: any}
  b: {in: any}
  output: {out: any}

arguments: {min: -__builtin_inff(), max: __builtin_inff()}

variants:
  - {kernel: f32_matmul, transposed: f32_matmul_transposed, packed: f32_gemm, transpose: x32_transpose}

reference: matmul.py
tests:
  - {a: [3, 13, 71], b: [3, 71, 37], output: [3, 13, 37]}
  # Several blocks of columns and of the depth.
  - {a: [2, 7, 50], b: [2, 50, 300], output: [2, 7, 300]}
  # Packed, in several blocks of rows and of columns, with one `b` for all of `a`.
  - {a: [2, 31, 300], b: [300, 200], output: [2, 31, 200]}
  # Computed as its transpose.
  - {a: [2, 1, 70, 19], b: [3, 19, 2], output: [2, 3, 70, 2]}
