format: 1
operator: binary
doc: A function of each pair of elements. The inputs are broadcast, and the output may be either.
schedule: elementwise

attributes:
  binary_function: {type: enum}
  datatype: {type: datatype}

variants:
  - {select: {binary_function: add, datatype: f32}, kernel: f32_vbinary_add, function: add}
  - {select: {binary_function: add, datatype: f16}, kernel: f16_vbinary_add, function: add}
  - {select: {binary_function: add, datatype: bf16}, kernel: bf16_vbinary_add, function: add}
  - {select: {binary_function: subtract, datatype: f32}, kernel: f32_vbinary_subtract, function: subtract}
  - {select: {binary_function: subtract, datatype: f16}, kernel: f16_vbinary_subtract, function: subtract}
  - {select: {binary_function: subtract, datatype: bf16}, kernel: bf16_vbinary_subtract, function: subtract}
  - {select: {binary_function: multiply, datatype: f32}, kernel: f32_vbinary_multiply, function: multiply}
  - {select: {binary_function: multiply, datatype: f16}, kernel: f16_vbinary_multiply, function: multiply}
  - {select: {binary_function: multiply, datatype: bf16}, kernel: bf16_vbinary_multiply, function: multiply}
  - {select: {binary_function: divide, datatype: f32}, kernel: f32_vbinary_divide, function: divide}
  - {select: {binary_function: divide, datatype: f16}, kernel: f16_vbinary_divide, function: divide}
  - {select: {binary_function: divide, datatype: bf16}, kernel: bf16_vbinary_divide, function: divide}
  - {select: {binary_function: maximum, datatype: f32}, kernel: f32_vbinary_maximum, function: maximum}
  - {select: {binary_function: maximum, datatype: f16}, kernel: f16_vbinary_maximum, function: maximum}
  - {select: {binary_function: maximum, datatype: bf16}, kernel: bf16_vbinary_maximum, function: maximum}
  - {select: {binary_function: minimum, datatype: f32}, kernel: f32_vbinary_minimum, function: minimum}
  - {select: {binary_function: minimum, datatype: f16}, kernel: f16_vbinary_minimum, function: minimum}
  - {select: {binary_function: minimum, datatype: bf16}, kernel: bf16_vbinary_minimum, function: minimum}
