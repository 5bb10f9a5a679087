#include <wasm_simd128.h>

#include "v128.h"
#include "portable/reduce_four.h"

typedef v128_t vf32;
typedef v128_t vi32;
typedef v128_t vi16;
typedef v128_t vi8;
typedef v128_t v128;
typedef v128_t mask32;
typedef v128_t mask16;

UK_INLINE v128 block_of(uint64_t low, uint64_t high) { return wasm_u64x2_make(low, high); }
UK_INLINE uint64_t low_word(v128 v) { return wasm_u64x2_extract_lane(v, 0); }
UK_INLINE uint64_t high_word(v128 v) { return wasm_u64x2_extract_lane(v, 1); }
UK_INLINE v128 as_block(vi32 v) { return v; }
UK_INLINE vi32 from_block(v128 v) { return v; }
UK_INLINE vi16 widen_u8(v128 v) { return wasm_u16x8_extend_low_u8x16(v); }
UK_INLINE vi16 widen_s8(v128 v) { return wasm_i16x8_extend_low_i8x16(v); }
UK_INLINE vi32 widen_u16(vi16 v) { return wasm_u32x4_extend_low_u16x8(v); }
UK_INLINE vi32 widen_s16(vi16 v) { return wasm_i32x4_extend_low_i16x8(v); }
UK_INLINE v128 narrow_u8(vi16 v) { return wasm_u8x16_narrow_i16x8(v, v); }
UK_INLINE v128 narrow_s8(vi16 v) { return wasm_i8x16_narrow_i16x8(v, v); }
UK_INLINE vi16 narrow_u16(vi32 v) { return wasm_u16x8_narrow_i32x4(v, v); }
UK_INLINE vi16 narrow_s16(vi32 v) { return wasm_i16x8_narrow_i32x4(v, v); }

UK_INLINE vi32 bits_f32(vf32 v) { return v; }
UK_INLINE vf32 from_bits_f32(vi32 v) { return v; }
UK_INLINE vi16 as_i16(vi32 v) { return v; }
UK_INLINE vi16 pairs_i8(vi8 v) { return v; }
UK_INLINE vi8 bytes_i16(vi16 v) { return v; }
UK_INLINE vi32 as_i32(vi16 v) { return v; }
UK_INLINE vf32 convert_s32_f32(vi32 v) { return wasm_f32x4_convert_i32x4(v); }

UK_INLINE vf32 splat_f32(float x) { return wasm_f32x4_splat(x); }
UK_INLINE vf32 add_f32(vf32 a, vf32 b) { return wasm_f32x4_add(a, b); }
UK_INLINE vf32 sub_f32(vf32 a, vf32 b) { return wasm_f32x4_sub(a, b); }
UK_INLINE vf32 mul_f32(vf32 a, vf32 b) { return wasm_f32x4_mul(a, b); }
UK_INLINE vf32 div_f32(vf32 a, vf32 b) { return wasm_f32x4_div(a, b); }
UK_INLINE vf32 negate_f32(vf32 v) { return wasm_f32x4_neg(v); }
UK_INLINE vf32 abs_f32(vf32 v) { return wasm_f32x4_abs(v); }
UK_INLINE vf32 min_f32(vf32 a, vf32 b) { return wasm_f32x4_pmin(b, a); }
UK_INLINE vf32 max_f32(vf32 a, vf32 b) { return wasm_f32x4_pmax(b, a); }
UK_INLINE vf32 maximum_f32(vf32 a, vf32 b) { return wasm_f32x4_max(a, b); }
UK_INLINE mask32 less_f32(vf32 a, vf32 b) { return wasm_f32x4_lt(a, b); }
UK_INLINE mask32 is_nan_f32(vf32 v) { return wasm_f32x4_ne(v, v); }
UK_INLINE mask32 equal_f32(vf32 a, vf32 b) { return wasm_f32x4_eq(a, b); }
UK_INLINE mask32 less_equal_f32(vf32 a, vf32 b) { return wasm_f32x4_le(a, b); }
UK_INLINE vf32 minimum_f32(vf32 a, vf32 b) { return wasm_f32x4_min(a, b); }
UK_INLINE vf32 sqrt_f32(vf32 v) { return wasm_f32x4_sqrt(v); }
UK_INLINE vf32 round_f32(vf32 v) { return wasm_f32x4_nearest(v); }
UK_INLINE vf32 floor_f32(vf32 v) { return wasm_f32x4_floor(v); }
UK_INLINE vf32 ceil_f32(vf32 v) { return wasm_f32x4_ceil(v); }
UK_INLINE vf32 trunc_f32(vf32 v) { return wasm_f32x4_trunc(v); }

UK_INLINE vi32 splat_i32(uint32_t x) { return wasm_u32x4_splat(x); }
UK_INLINE vi32 add_i32(vi32 a, vi32 b) { return wasm_i32x4_add(a, b); }
UK_INLINE vi32 sub_i32(vi32 a, vi32 b) { return wasm_i32x4_sub(a, b); }
UK_INLINE vi32 mul_i32(vi32 a, vi32 b) { return wasm_i32x4_mul(a, b); }
UK_INLINE vi32 min_s32(vi32 a, vi32 b) { return wasm_i32x4_min(a, b); }
UK_INLINE vi32 max_s32(vi32 a, vi32 b) { return wasm_i32x4_max(a, b); }
UK_INLINE vi32 and_i32(vi32 a, vi32 b) { return wasm_v128_and(a, b); }
UK_INLINE vi32 or_i32(vi32 a, vi32 b) { return wasm_v128_or(a, b); }
UK_INLINE vi32 xor_i32(vi32 a, vi32 b) { return wasm_v128_xor(a, b); }
UK_INLINE vi32 shl_i32(vi32 v, int bits) { return wasm_i32x4_shl(v, (uint32_t) bits); }
UK_INLINE vi32 shr_u32(vi32 v, int bits) { return wasm_u32x4_shr(v, (uint32_t) bits); }
UK_INLINE vi32 shr_s32(vi32 v, int bits) { return wasm_i32x4_shr(v, (uint32_t) bits); }
UK_INLINE mask32 greater_s32(vi32 a, vi32 b) { return wasm_i32x4_gt(a, b); }
UK_INLINE vi32 select_i32(mask32 m, vi32 if_true, vi32 if_false) { return wasm_v128_bitselect(if_true, if_false, m); }
UK_INLINE vi32 zip_first_i32(vi32 a, vi32 b) { return wasm_i32x4_shuffle(a, b, 0, 4, 1, 5); }
UK_INLINE vi32 zip_second_i32(vi32 a, vi32 b) { return wasm_i32x4_shuffle(a, b, 2, 6, 3, 7); }
UK_INLINE bool any_32(mask32 m) { return wasm_v128_any_true(m); }
UK_INLINE vi32 shift_lanes_down(vi32 v, size_t count) { return count == 2 ? wasm_i32x4_shuffle(v, v, 2, 3, 0, 1) : wasm_i32x4_shuffle(v, v, 1, 0, 3, 2); }
UK_INLINE mask32 and_32(mask32 a, mask32 b) { return and_i32(a, b); }
UK_INLINE mask32 or_32(mask32 a, mask32 b) { return or_i32(a, b); }
UK_INLINE mask32 not_32(mask32 m) { return xor_i32(m, splat_i32(0xFFFFFFFF)); }

UK_INLINE vi16 splat_i16(uint16_t x) { return wasm_u16x8_splat(x); }
UK_INLINE vi16 add_i16(vi16 a, vi16 b) { return wasm_i16x8_add(a, b); }
UK_INLINE vi16 sub_i16(vi16 a, vi16 b) { return wasm_i16x8_sub(a, b); }
UK_INLINE vi16 and_i16(vi16 a, vi16 b) { return wasm_v128_and(a, b); }
UK_INLINE vi16 or_i16(vi16 a, vi16 b) { return wasm_v128_or(a, b); }
UK_INLINE vi16 xor_i16(vi16 a, vi16 b) { return wasm_v128_xor(a, b); }
UK_INLINE vi16 shl_i16(vi16 v, int bits) { return wasm_i16x8_shl(v, (uint32_t) bits); }
UK_INLINE vi16 shr_u16(vi16 v, int bits) { return wasm_u16x8_shr(v, (uint32_t) bits); }
UK_INLINE vi16 shr_s16(vi16 v, int bits) { return wasm_i16x8_shr(v, (uint32_t) bits); }
UK_INLINE mask16 greater_s16(vi16 a, vi16 b) { return wasm_i16x8_gt(a, b); }
UK_INLINE vi16 select_i16(mask16 m, vi16 if_true, vi16 if_false) { return wasm_v128_bitselect(if_true, if_false, m); }
UK_INLINE vi16 min_s16(vi16 a, vi16 b) { return wasm_i16x8_min(a, b); }
UK_INLINE vi16 max_s16(vi16 a, vi16 b) { return wasm_i16x8_max(a, b); }
UK_INLINE vi32 dot2_s16(vi32 sum, vi16 a, vi16 b) { return add_i32(sum, wasm_i32x4_dot_i16x8(a, b)); }
UK_INLINE vi16 mul_add_i16(vi16 a, vi16 b, vi16 c) { return add_i16(wasm_i16x8_mul(a, b), c); }
UK_INLINE vi32 add_pairs_s16(vi32 sum, vi16 v) { return add_i32(sum, wasm_i32x4_extadd_pairwise_i16x8(v)); }
UK_INLINE vi32 add_short_products(vi32 sum, vi16 a, vi16 b) { return dot2_s16(sum, a, b); }
UK_INLINE vi32 join_first_i16(vi16 low, vi16 high) { return wasm_i16x8_shuffle(low, high, 0, 8, 1, 9, 2, 10, 3, 11); }
UK_INLINE vi32 join_second_i16(vi16 low, vi16 high) { return wasm_i16x8_shuffle(low, high, 4, 12, 5, 13, 6, 14, 7, 15); }

UK_INLINE vi16 mul_high_u16(vi16 a, vi16 b) {
  const vi32 first = wasm_u32x4_extmul_low_u16x8(a, b), second = wasm_u32x4_extmul_high_u16x8(a, b);
  return wasm_i16x8_shuffle(first, second, 1, 3, 5, 7, 9, 11, 13, 15);
}

UK_INLINE vi8 splat_i8(uint8_t x) { return wasm_u8x16_splat(x); }
UK_INLINE vi8 add_i8(vi8 a, vi8 b) { return wasm_i8x16_add(a, b); }
UK_INLINE vi8 xor_i8(vi8 a, vi8 b) { return wasm_v128_xor(a, b); }
UK_INLINE vi8 average_u8(vi8 a, vi8 b) { return wasm_u8x16_avgr(a, b); }
UK_INLINE vi8 min_u8(vi8 a, vi8 b) { return wasm_u8x16_min(a, b); }
UK_INLINE vi8 max_u8(vi8 a, vi8 b) { return wasm_u8x16_max(a, b); }
UK_INLINE vi8 min_s8(vi8 a, vi8 b) { return wasm_i8x16_min(a, b); }
UK_INLINE vi8 max_s8(vi8 a, vi8 b) { return wasm_i8x16_max(a, b); }
UK_INLINE vi8 low_nibbles_u8(vi8 v) { return wasm_v128_and(v, splat_i8(15)); }
UK_INLINE vi8 high_nibbles_u8(vi8 v) { return wasm_u8x16_shr(v, 4); }
UK_INLINE vi8 zip_first_i8(vi8 a, vi8 b) { return wasm_i8x16_shuffle(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23); }
UK_INLINE vi8 zip_second_i8(vi8 a, vi8 b) { return wasm_i8x16_shuffle(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31); }
UK_INLINE vi16 saturate_s32_s16(vi32 a, vi32 b) { return wasm_i16x8_narrow_i32x4(a, b); }
UK_INLINE vi8 saturate_s16_s8(vi16 a, vi16 b) { return wasm_i8x16_narrow_i16x8(a, b); }
UK_INLINE vi8 saturate_s16_u8(vi16 a, vi16 b) { return wasm_u8x16_narrow_i16x8(a, b); }

UK_INLINE vi8 lookup_i8(vi8 a, vi8 b, vi8 index) {
  return wasm_v128_or(wasm_i8x16_swizzle(a, index), wasm_i8x16_swizzle(b, wasm_v128_xor(index, splat_i8(16))));
}

UK_INLINE vi8 zip_segments_first(vi8 a, vi8 b, size_t element_bytes) {
  switch (element_bytes) {
    case 1: return zip_first_i8(a, b);
    case 2: return wasm_i16x8_shuffle(a, b, 0, 8, 1, 9, 2, 10, 3, 11);
    case 4: return wasm_i32x4_shuffle(a, b, 0, 4, 1, 5);
    default: return wasm_i64x2_shuffle(a, b, 0, 2);
  }
}

UK_INLINE vi8 zip_segments_second(vi8 a, vi8 b, size_t element_bytes) {
  switch (element_bytes) {
    case 1: return zip_second_i8(a, b);
    case 2: return wasm_i16x8_shuffle(a, b, 4, 12, 5, 13, 6, 14, 7, 15);
    case 4: return wasm_i32x4_shuffle(a, b, 2, 6, 3, 7);
    default: return wasm_i64x2_shuffle(a, b, 1, 3);
  }
}
