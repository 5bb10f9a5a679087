sources: [gemm, product, panels]
tensors: [{role: in, rank: 2}, {role: out, rank: 2}]
create_arguments: [format, output_channels, input_channels, weights, bias, weight_scales]
roles:
  main:
    struct: gemm
    provided: [rows, columns, depth, a, a_stride, packed, c, c_stride]
    published: [row_tile, column_tile, depth_tile, a_offset]
  pack:
    struct: pack
    provided: [columns, depth, weights, bias, multipliers, zero_point, panel, group, destination]
    required: true
