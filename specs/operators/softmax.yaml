format: 1
operator: softmax
doc: exp(scale * x), normalized to a sum of 1 along `axis`. `scale` must be finite and nonzero.
schedule: elementwise

attributes:
  datatype: {type: datatype}

requires: scale != 0 && __builtin_isfinite(scale)
errors: {create: scale must be finite and nonzero in float32}

variants:
  - {select: {datatype: f32}, kernel: f32_normalize_softmax}
  - {select: {datatype: f16}, kernel: f16_normalize_softmax}
  - {select: {datatype: bf16}, kernel: bf16_normalize_softmax}
