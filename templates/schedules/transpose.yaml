sources: [transpose, loops]
layouts: true
tensors: [{role: in}, {role: out}]
roles:
  main: {struct: transpose, provided: [rows, columns, input, input_stride, output, output_stride]}
