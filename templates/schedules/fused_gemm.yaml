sources: [fused_gemm, gemm, product, panels]
tensors: [{role: in, rank: 2}, {role: out, rank: 2}, {role: in, rank: 2, optional: true}]
create_arguments: [format, weight_datatype, activation, output_channels, input_channels, weights, bias, weight_scales]
plan_arguments: [format]
roles:
  main:
    struct: gemm
    provided: [rows, columns, depth, a, a_stride, packed, c, c_stride, has_residual, residual, residual_stride, next_weight_bytes]
    published: [row_tile, column_tile, depth_tile, a_offset]
  pack:
    struct: pack
    provided: [columns, depth, weights, bias, multipliers, zero_point, panel, group, destination]
    required: true
