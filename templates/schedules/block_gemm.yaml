sources: [block_gemm]
tensors:
  - {role: in, rank: 2, type: f32}
  - {role: out, rank: 2}
  - {role: in, rank: 2, optional: true}
create_arguments: [output_channels, input_channels, block_count, weights, scales, bias]
plan_arguments: [max_threads]
roles:
  main:
    struct: block_gemm
    provided: [rows, columns, block_count, a, packed, scale_bytes, has_residual, residual, residual_stride, c, c_stride]
    published: [row_tile, column_tile, depth_tile, a_bytes, value_offset, value_bits]
  pack:
    struct: block_pack
    provided: [columns, depth, weights, scales, scale_bytes, bias, panel, group, weight_offset, destination]
    required: true
  quantize:
    struct: block_quantize
    provided: [rows, depth, input, input_stride, value_bytes, weight_offset, output]
    required: true
