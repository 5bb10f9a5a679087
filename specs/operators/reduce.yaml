format: 1
operator: reduce
doc: Reduces one axis. Sums are accumulated in float.
schedule: elementwise

attributes:
  reduction: {type: enum}
  datatype: {type: datatype}

variants:
  - {select: {reduction: sum, datatype: f32}, kernel: f32_reduce_sum, function: sum}
  - {select: {reduction: sum, datatype: f16}, kernel: f16_reduce_sum, function: sum}
  - {select: {reduction: sum, datatype: bf16}, kernel: bf16_reduce_sum, function: sum}
  - {select: {reduction: mean, datatype: f32}, kernel: f32_reduce_mean, function: mean}
  - {select: {reduction: mean, datatype: f16}, kernel: f16_reduce_mean, function: mean}
  - {select: {reduction: mean, datatype: bf16}, kernel: bf16_reduce_mean, function: mean}
  - {select: {reduction: max, datatype: f32}, kernel: f32_reduce_max, function: max}
  - {select: {reduction: max, datatype: f16}, kernel: f16_reduce_max, function: max}
  - {select: {reduction: max, datatype: bf16}, kernel: bf16_reduce_max, function: max}
  - {select: {reduction: min, datatype: f32}, kernel: f32_reduce_min, function: min}
  - {select: {reduction: min, datatype: f16}, kernel: f16_reduce_min, function: min}
  - {select: {reduction: min, datatype: bf16}, kernel: bf16_reduce_min, function: min}
