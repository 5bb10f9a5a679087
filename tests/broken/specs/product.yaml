family: product
doc: Multiplies each row of `a` by `b`. Each fault shows only in a narrow class of cases.
datatypes:
  f32: {T: f32}
template: product.c.j2
parameters: {fault: none}
tile_name: "{fault}"
args:
  rows: {type: size, tile: 1}
  columns: {type: size, tile: 4}
  a: {in: T, shape: [rows, columns], strides: [a_stride], range: [-1e15, 1e15]}
  a_stride: {type: stride}
  b: {in: T, shape: [columns], range: [-1e15, 1e15]}
  output: {out: T, shape: [rows, columns], strides: [output_stride]}
  output_stride: {type: stride}
  scratch: {scratch: T, shape: [1]}
  mode: {type: s32, value: 0, sweep: [1, 2], min: 0, max: 9, doc: No correct kernel reads it.}
variants:
  - {isa: scalar, fault: inside_when, when: [rows > 20, columns % 50 == 7, columns > 300]}
  - {isa: scalar, fault: when_boundary, when: 40 < rows <= 77}
  - {isa: scalar, fault: requires_boundary, requires: rows * columns <= 1000}
  - isa: scalar
    fault:
      - none
      - maximum_boundary
      - axis_pair
      - counter_u8
      - counter_u16
      - offset_s32
      - offset_u32
      - stride_u32
      - shared_alignment
      - middle_exponents
      - signaling_nan_in_one_lane
      - negative_zero_in_remainder
      - subnormal_in_last_row
      - limit_in_second_input
      - restored_input
      - restored_gap
      - static_storage
      - uninitialized_scratch
      - uninitialized_stack
      - writes_poison
