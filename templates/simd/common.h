// Primitives written over other primitives. An ISA gets each one whose parts it has, unless its own
// header defines the same name.

#include "portable/integers.h"
#include "portable/math.h"
#include "portable/rounding.h"

#define LANES_8 VECTOR_BYTES
#define LANES_16 (VECTOR_BYTES / 2)
#define LANES_32 (VECTOR_BYTES / 4)

UK_INLINE vf32 load_f32(const float* p, size_t n) { return from_bits_f32(load_i32(p, n)); }
UK_INLINE void store_f32(float* p, vf32 v, size_t n) { store_i32(p, bits_f32(v), n); }
UK_INLINE vf32 load_repeated_f32(const float* p) { return from_bits_f32(load_repeated_i32(p)); }
UK_INLINE void store_i32_s8(int8_t* p, vi32 v, size_t n) { store_i32_u8((uint8_t*) p, v, n); }
UK_INLINE void store_i16_s8(int8_t* p, vi16 v, size_t n) { store_i16_u8((uint8_t*) p, v, n); }

UK_INLINE vf32 mul_add_f32(vf32 a, vf32 b, vf32 c) { return add_f32(mul_f32(a, b), c); }
UK_INLINE vf32 fused_add_f32(vf32 a, vf32 b) { return add_f32(a, b); }
UK_INLINE vf32 abs_f32(vf32 v) { return from_bits_f32(and_i32(bits_f32(v), splat_i32(0x7FFFFFFF))); }
UK_INLINE vf32 clamp_f32(vf32 v, vf32 low, vf32 high) { return min_f32(high, max_f32(low, v)); }
UK_INLINE vf32 maximum_f32(vf32 a, vf32 b) { return select_f32(is_nan_f32(a), a, max_f32(a, b)); }
UK_INLINE vf32 minimum_f32(vf32 a, vf32 b) { return select_f32(is_nan_f32(a), a, min_f32(a, b)); }
UK_INLINE vf32 negate_f32(vf32 v) { return from_bits_f32(xor_i32(bits_f32(v), splat_i32(0x80000000))); }
UK_INLINE vf32 merge_sign_bit(vf32 magnitude, vf32 sign) { return from_bits_f32(or_i32(bits_f32(magnitude), and_i32(bits_f32(sign), splat_i32(0x80000000)))); }
UK_INLINE vi32 min_s32(vi32 a, vi32 b) { return select_i32(greater_s32(a, b), b, a); }
UK_INLINE vi32 max_s32(vi32 a, vi32 b) { return select_i32(greater_s32(a, b), a, b); }
UK_INLINE mask32 first_lanes_32(size_t n) { return greater_s32(splat_i32((uint32_t) n), lane_index_i32()); }

UK_INLINE mask32 and_32(mask32 a, mask32 b) { return greater_s32(select_i32(a, select_i32(b, splat_i32(1), splat_i32(0)), splat_i32(0)), splat_i32(0)); }
UK_INLINE mask32 not_32(mask32 m) { return greater_s32(select_i32(m, splat_i32(0), splat_i32(1)), splat_i32(0)); }
UK_INLINE mask32 or_32(mask32 a, mask32 b) { return not_32(and_32(not_32(a), not_32(b))); }
UK_INLINE mask32 less_equal_f32(vf32 a, vf32 b) { return not_32(or_32(less_f32(b, a), is_unordered_f32(a, b))); }
UK_INLINE mask32 is_unordered_f32(vf32 a, vf32 b) { return or_32(is_nan_f32(a), is_nan_f32(b)); }
UK_INLINE mask32 equal_f32(vf32 a, vf32 b) { return and_32(less_equal_f32(a, b), less_equal_f32(b, a)); }

// __builtin_sqrtf may call the C library to set errno.
UK_INLINE float compute_scalar_sqrt(float x) {
#if defined(__SSE__)
  __asm__("sqrtss %0, %0" : "+x"(x));
#elif defined(__aarch64__)
  __asm__("fsqrt %s0, %s0" : "+w"(x));
#elif defined(__ARM_FP)
  __asm__("vsqrt.f32 %0, %0" : "+t"(x));
#elif defined(__riscv_fsqrt)
  __asm__("fsqrt.s %0, %0" : "+f"(x));
#else
  x = __builtin_sqrtf(x);
#endif
  return x;
}

UK_INLINE vf32 select_f32(mask32 m, vf32 if_true, vf32 if_false) {
  return from_bits_f32(select_i32(m, bits_f32(if_true), bits_f32(if_false)));
}

UK_INLINE vi32 join_from_i16(vi16 low, vi16 high, size_t first) {
  const vi32 source_index = add_i32(lane_index_i32(), splat_i32((uint32_t) first));
  const vi32 pair = or_i32(source_index, shl_i32(add_i32(source_index, splat_i32((uint32_t) LANES_16)), 16));
  return as_i32(lookup_i16(low, high, as_i16(pair)));
}

UK_INLINE vi32 join_first_i16(vi16 low, vi16 high) { return join_from_i16(low, high, 0); }
UK_INLINE vi32 join_second_i16(vi16 low, vi16 high) { return join_from_i16(low, high, LANES_32); }

UK_INLINE vi32 zip_from_i32(vi32 a, vi32 b, size_t first) {
  const vi32 lane = lane_index_i32(), in_b = mul_i32(and_i32(lane, splat_i32(1)), splat_i32((uint32_t) LANES_32));
  return lookup_i32(a, b, add_i32(add_i32(shr_u32(lane, 1), splat_i32((uint32_t) first)), in_b));
}

UK_INLINE vi32 zip_first_i32(vi32 a, vi32 b) { return zip_from_i32(a, b, 0); }
UK_INLINE vi32 zip_second_i32(vi32 a, vi32 b) { return zip_from_i32(a, b, LANES_32 / 2); }

UK_INLINE vi8 shuffle_i8(vi8 v, vi8 index) { return lookup_i8(v, v, index); }

UK_INLINE vi8 blend_i8(vi8 mask, vi8 if_true, vi8 if_false) {
  return xor_i8(if_false, bytes_i16(and_i16(pairs_i8(mask), pairs_i8(xor_i8(if_true, if_false)))));
}

UK_INLINE vf32 lookup_f32(vf32 a, vf32 b, vi32 index) {
  return from_bits_f32(lookup_i32(bits_f32(a), bits_f32(b), index));
}

// Halves, one in the low 16 bits of each lane, to floats without a conversion instruction.
UK_INLINE vf32 decode_f16(vi32 half) {
  const vi32 magnitude = and_i32(half, splat_i32(0x7FFF));
  const vi32 shifted = shl_i32(magnitude, 13);
  // Adding 224 takes exponent 31 to 255. Times 2^-112, finite numbers have gained 127 - 15.
  const vf32 normal = mul_f32(from_bits_f32(or_i32(shifted, splat_i32(224 << 23))), splat_f32(0x1p-112f));
  // The last bit of 0.5 has the value 2^-24, as a subnormal half's is.
  const vf32 subnormal = sub_f32(from_bits_f32(or_i32(magnitude, splat_i32(0x3F000000))), splat_f32(0.5f));
  // Some CPUs drop a NaN's payload when they multiply, so the mantissa is merged in again.
  const vi32 kept = or_i32(bits_f32(normal), and_i32(shifted, splat_i32(0x007FFFFF)));
  const vi32 value = select_i32(greater_s32(magnitude, splat_i32(0x03FF)), kept, bits_f32(subnormal));
  return from_bits_f32(or_i32(value, shl_i32(xor_i32(half, magnitude), 16)));
}

// Floats to halves, one in the low 16 bits of each lane, without a conversion instruction.
UK_INLINE vi32 encode_f16(vf32 v) {
  const vf32 magnitude = min_f32(abs_f32(v), splat_f32(65536.0f));
  const vi32 exponent = and_i32(bits_f32(max_f32(magnitude, splat_f32(0x1p-14f))), splat_i32(0x7F800000));
  // Adding 2^(exponent + 13) rounds to 11 bits, and leaves them at the bottom of the mantissa.
  const vi32 magic = add_i32(exponent, splat_i32(13 << 23));
  const vi32 significand = sub_i32(bits_f32(add_f32(magnitude, from_bits_f32(magic))), magic);
  // The significand's leading bit adds one more to the exponent: 113 = 127 - 15 + 1.
  const vi32 number = add_i32(shr_u32(sub_i32(exponent, splat_i32(113 << 23)), 13), significand);
  const vi32 sign = and_i32(shr_u32(bits_f32(v), 16), splat_i32(0x8000));
  return or_i32(select_i32(is_nan_f32(v), splat_i32(0x7E00), number), sign);
}

UK_INLINE vf32 load_f16_f32(const uint16_t* p, size_t n) { return decode_f16(load_u16_i32(p, n)); }
UK_INLINE void store_f32_f16(uint16_t* p, vf32 v, size_t n) { store_i32_u16(p, encode_f16(v), n); }

UK_INLINE vf32 load_bf16_f32(const uint16_t* p, size_t n) { return from_bits_f32(shl_i32(load_u16_i32(p, n), 16)); }

UK_INLINE void store_f32_bf16(uint16_t* p, vf32 v, size_t n) {
  const vi32 bits = bits_f32(v), truncated = shr_u32(bits, 16);
  // Adding 0x7FFF, and 1 more where the last kept bit is odd, rounds to nearest with ties to even.
  const vi32 bias = add_i32(and_i32(truncated, splat_i32(1)), splat_i32(0x7FFF));
  // The quiet bit keeps a NaN whose payload is all in the low 16 bits from becoming an infinity.
  const vi32 quiet_nan = or_i32(truncated, splat_i32(0x0040));
  store_i32_u16(p, select_i32(is_nan_f32(v), quiet_nan, shr_u32(add_i32(bits, bias), 16)), n);
}

UK_INLINE void stream_f32(float* p, vf32 v) { stream_i32(p, bits_f32(v)); }

// In two steps, since 2^n alone may be out of range where the product is not.
UK_INLINE vf32 scale_f32(vf32 v, vi32 n) {
  const vi32 half = shr_s32(n, 1), one = splat_i32(0x3F800000);
  const vf32 first = from_bits_f32(add_i32(shl_i32(half, 23), one));
  return mul_f32(mul_f32(v, first), from_bits_f32(add_i32(shl_i32(sub_i32(n, half), 23), one)));
}

UK_INLINE void reduce_four_add_f32(float* p, vf32 a, vf32 b, vf32 c, vf32 d) { p[0] = reduce_add_f32(a), p[1] = reduce_add_f32(b), p[2] = reduce_add_f32(c), p[3] = reduce_add_f32(d); }
UK_INLINE void reduce_four_max_f32(float* p, vf32 a, vf32 b, vf32 c, vf32 d) { p[0] = reduce_max_f32(a), p[1] = reduce_max_f32(b), p[2] = reduce_max_f32(c), p[3] = reduce_max_f32(d); }
UK_INLINE void reduce_four_min_f32(float* p, vf32 a, vf32 b, vf32 c, vf32 d) { p[0] = reduce_min_f32(a), p[1] = reduce_min_f32(b), p[2] = reduce_min_f32(c), p[3] = reduce_min_f32(d); }
