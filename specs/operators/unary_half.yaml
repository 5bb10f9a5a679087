format: 1
operator: unary_half
doc: A function of each UK_F16 or UK_BF16 element, computed in f32 and rounded once.
parallel: count

attributes:
  function: {type: enum}
  datatype: {type: datatype}

reshape: elementwise
call: unary_half

variants:
  - {select: {function: exp, datatype: f16}, kernel: f16_vunary_half_exp, function: exp}
  - {select: {function: exp, datatype: bf16}, kernel: bf16_vunary_half_exp, function: exp}
  - {select: {function: sigmoid, datatype: f16}, kernel: f16_vunary_half_sigmoid, function: sigmoid}
  - {select: {function: sigmoid, datatype: bf16}, kernel: bf16_vunary_half_sigmoid, function: sigmoid}
  - {select: {function: tanh, datatype: f16}, kernel: f16_vunary_half_tanh, function: tanh}
  - {select: {function: tanh, datatype: bf16}, kernel: bf16_vunary_half_tanh, function: tanh}
  - {select: {function: log, datatype: f16}, kernel: f16_vunary_half_log, function: log}
  - {select: {function: log, datatype: bf16}, kernel: bf16_vunary_half_log, function: log}
  - {select: {function: erf, datatype: f16}, kernel: f16_vunary_half_erf, function: erf}
  - {select: {function: erf, datatype: bf16}, kernel: bf16_vunary_half_erf, function: erf}
  - {select: {function: gelu, datatype: f16}, kernel: f16_vunary_half_gelu, function: gelu}
  - {select: {function: gelu, datatype: bf16}, kernel: bf16_vunary_half_gelu, function: gelu}
  - {select: {function: gelu_tanh, datatype: f16}, kernel: f16_vunary_half_gelu_tanh, function: gelu_tanh}
  - {select: {function: gelu_tanh, datatype: bf16}, kernel: bf16_vunary_half_gelu_tanh, function: gelu_tanh}
  - {select: {function: silu, datatype: f16}, kernel: f16_vunary_half_silu, function: silu}
  - {select: {function: silu, datatype: bf16}, kernel: bf16_vunary_half_silu, function: silu}
  - {select: {function: hard_swish, datatype: f16}, kernel: f16_vunary_half_hard_swish, function: hard_swish}
  - {select: {function: hard_swish, datatype: bf16}, kernel: bf16_vunary_half_hard_swish, function: hard_swish}
