family: call
doc: Stores its scalars. They fill every argument register and continue on the stack.
datatypes:
  f64: {T: f64}
template: call.c.j2
parameters: {fault: none}
tile_name: "{fault}"
args:
  int32: {type: s32, value: 5}
  int64: {type: s64, value: -1099511627779}
  output: {out: T, shape: [22]}
  uint32: {type: u32, value: 4000000000}
  int8: {type: s8, value: -7}
  half: {type: f16, value: 1.5}
  float0: {type: f32, value: 0.5}
  double1: {type: f64, value: 0.1}
  float2: {type: f32, value: -2.5}
  double3: {type: f64, value: 3.1}
  double4: {type: f64, value: 4.1}
  double5: {type: f64, value: 5.1}
  double6: {type: f64, value: 6.1}
  double7: {type: f64, value: 7.1}
  float8: {type: f32, value: 8.5}
  double9: {type: f64, value: 9.1}
  float10: {type: f32, value: 10.5}
  uint8: {type: u8, value: 200}
  int16: {type: s16, value: -300}
  offset: {type: offset, value: -9}
  uint64: {type: u64, value: 1099511627781}
  stack_uint32: {type: u32, value: 4000000001}
  stack_uint16: {type: u16, value: 65000}
variants:
  # One ISA of each target, so that the template can choose the assembly.
  - {isa: scalar}
  - isa: [sse2, avx512, neon, rvv]
    fault: [none, saved_register, stack_pointer, caller_frame, stale_vector, rounding_mode]
  - {isa: [neon, rvv], fault: saved_float_register}
  - {isa: [sse2, avx512, sve], fault: upper_argument_bits}
  - {isa: [sse2, avx512], fault: [direction_flag, x87_stack]}
  - {isa: [avx2, avx512], fault: [dirty_upper_half, stale_upper_half]}
  - {isa: sve, fault: [none, stale_vector, stale_upper_half]}
