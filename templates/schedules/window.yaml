sources: [windows, wide_windows, sums]
tensors: [{role: in, rank: 4}, {role: out, rank: 4}]
plan_arguments: [format, window, max_threads]
roles:
  main:
    struct: window
    provided: [geometry, channels, input, input_row_stride, input_pixel_stride, output, output_row_stride, output_pixel_stride]
  sum: {struct: reduction, provided: [rows, channels, input, input_stride, output], published: [skips_gaps]}
  narrow: {struct: narrow, provided: [count, input, output]}
