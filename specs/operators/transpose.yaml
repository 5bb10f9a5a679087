format: 1
operator: transpose
doc: >-
  Copies the bits of `input` into `output`, which has the same shape. To permute axes, permute the
  shape and strides of the input's layout.
schedule: transpose

attributes:
  element_size: {type: enum}

tensors:
  input: {in: any}
  output: {out: any}

variants:
  - {select: {element_size: bits8}, kernel: x8_transpose}
  - {select: {element_size: bits16}, kernel: x16_transpose}
  - {select: {element_size: bits32}, kernel: x32_transpose}
  - {select: {element_size: bits64}, kernel: x64_transpose}

reference: transpose.py
tests:
  - {input: [5, 3, 7], output: [5, 3, 7]}
  - {input: [530, 2, 140], output: [530, 2, 140]}
