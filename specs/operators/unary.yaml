format: 1
operator: unary
doc: A function of each float.
parallel: count

attributes:
  function: {type: enum}

reshape: elementwise
call: unary

variants:
  - {select: {function: exp}, kernel: f32_vunary_exp, function: exp}
  - {select: {function: sigmoid}, kernel: f32_vunary_sigmoid, function: sigmoid}
  - {select: {function: tanh}, kernel: f32_vunary_tanh, function: tanh}
  - {select: {function: log}, kernel: f32_vunary_log, function: log}
  - {select: {function: erf}, kernel: f32_vunary_erf, function: erf}
  - {select: {function: gelu}, kernel: f32_vunary_gelu, function: gelu}
  - {select: {function: gelu_tanh}, kernel: f32_vunary_gelu_tanh, function: gelu_tanh}
  - {select: {function: silu}, kernel: f32_vunary_silu, function: silu}
  - {select: {function: hard_swish}, kernel: f32_vunary_hard_swish, function: hard_swish}
