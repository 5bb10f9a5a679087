# A product with packed 4-bit weights. Run `ukgen verify` here.
format: 1
name: packed
prefix: packed

records:
  block_q4_0:
    doc: 32 weights, as in a GGUF file. Byte j holds the weights j and j + 16, each plus 8.
    fields:
      scale: {type: f16, finite: true}
      nibbles: {type: u4, count: 32}
