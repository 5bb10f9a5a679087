format: 1
name: quant
prefix: quant

records:
  block_q4:
    doc: 32 values that share a scale.
    fields:
      scale: {type: f16}
      values: {type: s4, count: 32}
