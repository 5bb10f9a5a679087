format: 1
operator: argmax
doc: The first index along `axis` of the maximum, or of a NaN. The axis has fewer than 2^31 elements.
schedule: elementwise

attributes:
  datatype: {type: datatype}

variants:
  - {select: {datatype: f32}, kernel: f32_argmax}
  - {select: {datatype: f16}, kernel: f16_argmax}
  - {select: {datatype: bf16}, kernel: bf16_argmax}
