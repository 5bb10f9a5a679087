format: 1
operator: log_softmax
doc: The logarithm of the softmax along `axis`.
schedule: elementwise

attributes:
  datatype: {type: datatype}

variants:
  - {select: {datatype: f32}, kernel: f32_normalize_log_softmax}
  - {select: {datatype: f16}, kernel: f16_normalize_log_softmax}
  - {select: {datatype: bf16}, kernel: bf16_normalize_log_softmax}
