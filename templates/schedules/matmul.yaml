sources: [matmul, loops]
layouts: true
tensors: [{role: in}, {role: in}, {role: out}]
roles:
  main: &unpacked
    struct: matmul
    provided: [rows, columns, depth, a, a_stride, b, b_stride, c, c_stride, accumulates]
    published: [row_tile]
  transposed: {<<: *unpacked, required: true}
  packed:
    struct: matmul
    provided: [rows, columns, depth, a, a_stride, packed, c, c_stride]
    published: [row_tile, column_tile]
    required: true
  transpose:
    struct: transpose
    provided: [rows, columns, input, input_stride, output, output_stride]
    required: true
