#include <arm_neon.h>

#include "v128.h"
#include "portable/reduce_four.h"

typedef float32x4_t vf32;
typedef uint32x4_t vi32;
typedef uint16x8_t vi16;
typedef uint8x16_t vi8;
typedef uint8x16_t v128;
typedef uint32x4_t mask32;
typedef uint16x8_t mask16;

UK_INLINE v128 block_of(uint64_t low, uint64_t high) { return vcombine_u8(vcreate_u8(low), vcreate_u8(high)); }
UK_INLINE uint64_t low_word(v128 v) { return vgetq_lane_u64((uint64x2_t) v, 0); }
UK_INLINE uint64_t high_word(v128 v) { return vgetq_lane_u64((uint64x2_t) v, 1); }
UK_INLINE v128 as_block(vi32 v) { return (v128) v; }
UK_INLINE vi32 from_block(v128 v) { return (vi32) v; }
UK_INLINE vi16 widen_u8(v128 v) { return vmovl_u8(vget_low_u8(v)); }
UK_INLINE vi16 widen_s8(v128 v) { return (vi16) vmovl_s8((int8x8_t) vget_low_u8(v)); }
UK_INLINE vi32 widen_u16(vi16 v) { return vmovl_u16(vget_low_u16(v)); }
UK_INLINE vi32 widen_s16(vi16 v) { return (vi32) vmovl_s16((int16x4_t) vget_low_u16(v)); }
UK_INLINE v128 narrow_u8(vi16 v) { return vcombine_u8(vmovn_u16(v), vdup_n_u8(0)); }
UK_INLINE v128 narrow_s8(vi16 v) { return narrow_u8(v); }
UK_INLINE vi16 narrow_u16(vi32 v) { return vcombine_u16(vmovn_u32(v), vdup_n_u16(0)); }
UK_INLINE vi16 narrow_s16(vi32 v) { return narrow_u16(v); }

UK_INLINE vi32 bits_f32(vf32 v) { return (vi32) v; }
UK_INLINE vf32 from_bits_f32(vi32 v) { return (vf32) v; }
UK_INLINE vi16 as_i16(vi32 v) { return (vi16) v; }
UK_INLINE vi16 pairs_i8(vi8 v) { return (vi16) v; }
UK_INLINE vi8 bytes_i16(vi16 v) { return (vi8) v; }
UK_INLINE vi32 as_i32(vi16 v) { return (vi32) v; }
UK_INLINE vf32 convert_s32_f32(vi32 v) { return vcvtq_f32_s32((int32x4_t) v); }

UK_INLINE vf32 splat_f32(float x) { return vdupq_n_f32(x); }
UK_INLINE vf32 add_f32(vf32 a, vf32 b) { return vaddq_f32(a, b); }
UK_INLINE vf32 sub_f32(vf32 a, vf32 b) { return vsubq_f32(a, b); }
UK_INLINE vf32 mul_f32(vf32 a, vf32 b) { return vmulq_f32(a, b); }
UK_INLINE vf32 min_f32(vf32 a, vf32 b) { return vminq_f32(a, b); }
UK_INLINE vf32 max_f32(vf32 a, vf32 b) { return vmaxq_f32(a, b); }
UK_INLINE vf32 maximum_f32(vf32 a, vf32 b) { return vmaxq_f32(a, b); }
// ARMv7 has no vector division, so there the compiler divides lane by lane.
UK_INLINE vf32 div_f32(vf32 a, vf32 b) { return a / b; }
UK_INLINE vf32 negate_f32(vf32 v) { return vnegq_f32(v); }
UK_INLINE vf32 abs_f32(vf32 v) { return vabsq_f32(v); }
UK_INLINE mask32 less_f32(vf32 a, vf32 b) { return vcltq_f32(a, b); }
UK_INLINE mask32 is_nan_f32(vf32 v) { return vmvnq_u32(vceqq_f32(v, v)); }
UK_INLINE mask32 is_unordered_f32(vf32 a, vf32 b) { return is_nan_f32(vmaxq_f32(a, b)); }
UK_INLINE mask32 equal_f32(vf32 a, vf32 b) { return vceqq_f32(a, b); }
UK_INLINE mask32 less_equal_f32(vf32 a, vf32 b) { return vcleq_f32(a, b); }
UK_INLINE vf32 minimum_f32(vf32 a, vf32 b) { return vminq_f32(a, b); }

UK_INLINE vf32 mul_add_f32(vf32 a, vf32 b, vf32 c) {
#if defined(__aarch64__)
  return vfmaq_f32(c, a, b);
#else
  return vmlaq_f32(c, a, b);
#endif
}

UK_INLINE vf32 mul_add_lane_f32(vf32 a, vf32 b, int lane, vf32 c) {
#if defined(__aarch64__)
  switch (lane) {
    case 0: return vfmaq_laneq_f32(c, a, b, 0);
    case 1: return vfmaq_laneq_f32(c, a, b, 1);
    case 2: return vfmaq_laneq_f32(c, a, b, 2);
    default: return vfmaq_laneq_f32(c, a, b, 3);
  }
#else
  switch (lane) {
    case 0: return vmlaq_lane_f32(c, a, vget_low_f32(b), 0);
    case 1: return vmlaq_lane_f32(c, a, vget_low_f32(b), 1);
    case 2: return vmlaq_lane_f32(c, a, vget_high_f32(b), 0);
    default: return vmlaq_lane_f32(c, a, vget_high_f32(b), 1);
  }
#endif
}

UK_INLINE vi32 round_f32_s32(vf32 v) {
#if defined(__aarch64__)
  return (vi32) vcvtnq_s32_f32(v);
#else
  return round_to_integer_by_addition(v);
#endif
}

UK_INLINE vf32 sqrt_f32(vf32 v) {
#if defined(__aarch64__)
  return vsqrtq_f32(v);
#else
  return (vf32) {compute_scalar_sqrt(v[0]), compute_scalar_sqrt(v[1]), compute_scalar_sqrt(v[2]), compute_scalar_sqrt(v[3])};
#endif
}

UK_INLINE vf32 round_f32(vf32 v) {
#if defined(__aarch64__)
  return vrndnq_f32(v);
#else
  return round_by_addition(v);
#endif
}

UK_INLINE vf32 floor_f32(vf32 v) {
#if defined(__aarch64__)
  return vrndmq_f32(v);
#else
  return floor_by_addition(v);
#endif
}

UK_INLINE vf32 ceil_f32(vf32 v) {
#if defined(__aarch64__)
  return vrndpq_f32(v);
#else
  return ceil_by_addition(v);
#endif
}

UK_INLINE vf32 trunc_f32(vf32 v) {
#if defined(__aarch64__)
  return vrndq_f32(v);
#else
  return trunc_by_addition(v);
#endif
}

UK_INLINE vi32 splat_i32(uint32_t x) { return vdupq_n_u32(x); }
UK_INLINE vi32 add_i32(vi32 a, vi32 b) { return vaddq_u32(a, b); }
UK_INLINE vi32 sub_i32(vi32 a, vi32 b) { return vsubq_u32(a, b); }
UK_INLINE vi32 mul_i32(vi32 a, vi32 b) { return vmulq_u32(a, b); }
UK_INLINE vi32 min_s32(vi32 a, vi32 b) { return (vi32) vminq_s32((int32x4_t) a, (int32x4_t) b); }
UK_INLINE vi32 max_s32(vi32 a, vi32 b) { return (vi32) vmaxq_s32((int32x4_t) a, (int32x4_t) b); }
UK_INLINE vi32 and_i32(vi32 a, vi32 b) { return vandq_u32(a, b); }
UK_INLINE vi32 or_i32(vi32 a, vi32 b) { return vorrq_u32(a, b); }
UK_INLINE vi32 xor_i32(vi32 a, vi32 b) { return veorq_u32(a, b); }
UK_INLINE vi32 shl_i32(vi32 v, int bits) { return vshlq_u32(v, vdupq_n_s32(bits)); }
UK_INLINE vi32 shr_u32(vi32 v, int bits) { return shl_i32(v, -bits); }
UK_INLINE vi32 shr_s32(vi32 v, int bits) { return (vi32) vshlq_s32((int32x4_t) v, vdupq_n_s32(-bits)); }
UK_INLINE mask32 greater_s32(vi32 a, vi32 b) { return vcgtq_s32((int32x4_t) a, (int32x4_t) b); }
UK_INLINE vi32 select_i32(mask32 m, vi32 if_true, vi32 if_false) { return vbslq_u32(m, if_true, if_false); }
UK_INLINE vi32 zip_first_i32(vi32 a, vi32 b) { return vzipq_u32(a, b).val[0]; }
UK_INLINE vi32 zip_second_i32(vi32 a, vi32 b) { return vzipq_u32(a, b).val[1]; }
UK_INLINE bool any_32(mask32 m) { return vget_lane_u64((uint64x1_t) vmovn_u32(m), 0) != 0; }
UK_INLINE vi32 shift_lanes_down(vi32 v, size_t count) { return count == 2 ? vextq_u32(v, v, 2) : vrev64q_u32(v); }
UK_INLINE vi32 load_repeated_i32(const void* p) { return load_i32(p, 4); }
UK_INLINE mask32 and_32(mask32 a, mask32 b) { return and_i32(a, b); }
UK_INLINE mask32 or_32(mask32 a, mask32 b) { return or_i32(a, b); }
UK_INLINE mask32 not_32(mask32 m) { return xor_i32(m, splat_i32(0xFFFFFFFF)); }

UK_INLINE vi16 splat_i16(uint16_t x) { return vdupq_n_u16(x); }
UK_INLINE vi16 add_i16(vi16 a, vi16 b) { return vaddq_u16(a, b); }
UK_INLINE vi16 sub_i16(vi16 a, vi16 b) { return vsubq_u16(a, b); }
UK_INLINE vi16 and_i16(vi16 a, vi16 b) { return vandq_u16(a, b); }
UK_INLINE vi16 or_i16(vi16 a, vi16 b) { return vorrq_u16(a, b); }
UK_INLINE vi16 xor_i16(vi16 a, vi16 b) { return veorq_u16(a, b); }
UK_INLINE vi16 shl_i16(vi16 v, int bits) { return vshlq_u16(v, vdupq_n_s16((int16_t) bits)); }
UK_INLINE vi16 shr_u16(vi16 v, int bits) { return shl_i16(v, -bits); }
UK_INLINE vi16 shr_s16(vi16 v, int bits) { return (vi16) vshlq_s16((int16x8_t) v, vdupq_n_s16((int16_t) -bits)); }
UK_INLINE mask16 greater_s16(vi16 a, vi16 b) { return vcgtq_s16((int16x8_t) a, (int16x8_t) b); }
UK_INLINE vi16 select_i16(mask16 m, vi16 if_true, vi16 if_false) { return vbslq_u16(m, if_true, if_false); }
UK_INLINE vi16 min_s16(vi16 a, vi16 b) { return (vi16) vminq_s16((int16x8_t) a, (int16x8_t) b); }
UK_INLINE vi16 max_s16(vi16 a, vi16 b) { return (vi16) vmaxq_s16((int16x8_t) a, (int16x8_t) b); }
UK_INLINE vi16 mul_add_i16(vi16 a, vi16 b, vi16 c) { return vmlaq_u16(c, a, b); }
UK_INLINE vi32 add_pairs_s16(vi32 sum, vi16 v) { return (vi32) vpadalq_s16((int32x4_t) sum, (int16x8_t) v); }
UK_INLINE vi32 join_first_i16(vi16 low, vi16 high) { return (vi32) vzipq_u16(low, high).val[0]; }
UK_INLINE vi32 join_second_i16(vi16 low, vi16 high) { return (vi32) vzipq_u16(low, high).val[1]; }

UK_INLINE vi16 mul_high_u16(vi16 a, vi16 b) {
  const vi32 first = vmull_u16(vget_low_u16(a), vget_low_u16(b));
  const vi32 second = vmull_u16(vget_high_u16(a), vget_high_u16(b));
  return vuzpq_u16((vi16) first, (vi16) second).val[1];
}

UK_INLINE vi32 dot2_s16(vi32 sum, vi16 a, vi16 b) {
  const int32x4_t first = vmull_s16(vget_low_s16((int16x8_t) a), vget_low_s16((int16x8_t) b));
  const int32x4_t second = vmull_s16(vget_high_s16((int16x8_t) a), vget_high_s16((int16x8_t) b));
#if defined(__aarch64__)
  return add_i32(sum, (vi32) vpaddq_s32(first, second));
#else
  const int32x2_t low = vpadd_s32(vget_low_s32(first), vget_high_s32(first));
  return add_i32(sum, (vi32) vcombine_s32(low, vpadd_s32(vget_low_s32(second), vget_high_s32(second))));
#endif
}

UK_INLINE vi8 splat_i8(uint8_t x) { return vdupq_n_u8(x); }
UK_INLINE vi8 add_i8(vi8 a, vi8 b) { return vaddq_u8(a, b); }
UK_INLINE vi8 xor_i8(vi8 a, vi8 b) { return veorq_u8(a, b); }
UK_INLINE vi8 average_u8(vi8 a, vi8 b) { return vrhaddq_u8(a, b); }
UK_INLINE vi8 min_u8(vi8 a, vi8 b) { return vminq_u8(a, b); }
UK_INLINE vi8 max_u8(vi8 a, vi8 b) { return vmaxq_u8(a, b); }
UK_INLINE vi8 min_s8(vi8 a, vi8 b) { return (vi8) vminq_s8((int8x16_t) a, (int8x16_t) b); }
UK_INLINE vi8 max_s8(vi8 a, vi8 b) { return (vi8) vmaxq_s8((int8x16_t) a, (int8x16_t) b); }
UK_INLINE vi8 low_nibbles_u8(vi8 v) { return vandq_u8(v, splat_i8(15)); }
UK_INLINE vi8 high_nibbles_u8(vi8 v) { return vshrq_n_u8(v, 4); }
UK_INLINE vi8 zip_first_i8(vi8 a, vi8 b) { return vzipq_u8(a, b).val[0]; }
UK_INLINE vi8 zip_second_i8(vi8 a, vi8 b) { return vzipq_u8(a, b).val[1]; }
UK_INLINE vi16 saturate_s32_s16(vi32 a, vi32 b) { return (vi16) vcombine_s16(vqmovn_s32((int32x4_t) a), vqmovn_s32((int32x4_t) b)); }
UK_INLINE vi8 saturate_s16_s8(vi16 a, vi16 b) { return (vi8) vcombine_s8(vqmovn_s16((int16x8_t) a), vqmovn_s16((int16x8_t) b)); }
UK_INLINE vi8 saturate_s16_u8(vi16 a, vi16 b) { return vcombine_u8(vqmovun_s16((int16x8_t) a), vqmovun_s16((int16x8_t) b)); }

UK_INLINE vi8 lookup_i8(vi8 a, vi8 b, vi8 index) {
#if defined(__aarch64__)
  const uint8x16x2_t table = {{a, b}};
  return vqtbl2q_u8(table, index);
#else
  const uint8x8x4_t table = {{vget_low_u8(a), vget_high_u8(a), vget_low_u8(b), vget_high_u8(b)}};
  return vcombine_u8(vtbl4_u8(table, vget_low_u8(index)), vtbl4_u8(table, vget_high_u8(index)));
#endif
}

UK_INLINE vi8 zip_segments_first(vi8 a, vi8 b, size_t element_bytes) {
  switch (element_bytes) {
    case 1: return vzipq_u8(a, b).val[0];
    case 2: return (vi8) vzipq_u16((vi16) a, (vi16) b).val[0];
    case 4: return (vi8) vzipq_u32((vi32) a, (vi32) b).val[0];
    default: return vcombine_u8(vget_low_u8(a), vget_low_u8(b));
  }
}

UK_INLINE vi8 zip_segments_second(vi8 a, vi8 b, size_t element_bytes) {
  switch (element_bytes) {
    case 1: return vzipq_u8(a, b).val[1];
    case 2: return (vi8) vzipq_u16((vi16) a, (vi16) b).val[1];
    case 4: return (vi8) vzipq_u32((vi32) a, (vi32) b).val[1];
    default: return vcombine_u8(vget_high_u8(a), vget_high_u8(b));
  }
}

// Sums of adjacent 16-bit lanes, wrapping: those of a, then those of b.
UK_INLINE vi16 add_adjacent_i16(vi16 a, vi16 b) {
#if defined(__aarch64__)
  return vpaddq_u16(a, b);
#else
  return vcombine_u16(vpadd_u16(vget_low_u16(a), vget_high_u16(a)), vpadd_u16(vget_low_u16(b), vget_high_u16(b)));
#endif
}

// sum + a * b, widening the first or the second half of the signed bytes; wrapping.
UK_INLINE vi16 mul_add_first_s8(vi8 a, vi8 b, vi16 sum) { return (vi16) vmlal_s8((int16x8_t) sum, (int8x8_t) vget_low_u8(a), (int8x8_t) vget_low_u8(b)); }
UK_INLINE vi16 mul_add_second_s8(vi8 a, vi8 b, vi16 sum) { return (vi16) vmlal_s8((int16x8_t) sum, (int8x8_t) vget_high_u8(a), (int8x8_t) vget_high_u8(b)); }

UK_INLINE vi32 dot4_symmetric_s8(vi32 sum, vi32 a, vi32 b) {
  const vi16 zero = splat_i16(0);
  return add_pairs_s16(sum, add_adjacent_i16(mul_add_first_s8((vi8) a, (vi8) b, zero), mul_add_second_s8((vi8) a, (vi8) b, zero)));
}
