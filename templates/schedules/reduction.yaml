sources: [reduction, sums]
tensors: [{role: in, rank: 3}, {role: out, rank: 2}]
plan_arguments: [format]
roles:
  main: {struct: reduction, provided: &reduction [rows, channels, input, input_stride, output]}
  sum: {struct: reduction, provided: *reduction, published: [skips_gaps], required: true}
  narrow: {struct: narrow, provided: [count, input, output]}
