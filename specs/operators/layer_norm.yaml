format: 1
operator: layer_norm
doc: (x - mean) / sqrt(variance + epsilon) * weight + bias, along the last axis.
schedule: elementwise

attributes:
  datatype: {type: datatype}

defaults: {weight: 1, bias: 0}
requires: epsilon >= 0 && __builtin_isfinite(epsilon)
errors: {create: epsilon must be finite and not negative}

variants:
  - {select: {datatype: f32}, kernel: f32_normalize_layer_norm}
  - {select: {datatype: f16}, kernel: f16_normalize_layer_norm}
  - {select: {datatype: bf16}, kernel: bf16_normalize_layer_norm}
