format: 1
operator: rms_norm
doc: x / sqrt(mean(x^2) + epsilon) * weight, along the last axis.
schedule: elementwise

attributes:
  datatype: {type: datatype}

defaults: {weight: 1}
requires: epsilon >= 0 && __builtin_isfinite(epsilon)
errors: {create: epsilon must be finite and not negative}

variants:
  - {select: {datatype: f32}, kernel: f32_normalize_rms_norm}
  - {select: {datatype: f16}, kernel: f16_normalize_rms_norm}
  - {select: {datatype: bf16}, kernel: bf16_normalize_rms_norm}
