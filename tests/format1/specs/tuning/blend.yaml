# Written by `ukgen tune blend --write`. Each line takes calls from the kernel that it beat.
format: 1
extend: blend
variants:
  - {isa: avx2, vectors: 4, datatype: f32, instead_of: demo_f32_blend__avx2_u8}
