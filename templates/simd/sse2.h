#include <emmintrin.h>

#include "v128.h"
#include "portable/reduce_four.h"
#include "x86.h"

typedef __m128 vf32;
typedef __m128i vi32;
typedef __m128i vi16;
typedef __m128i vi8;
typedef __m128i mask32;
typedef __m128i mask16;

UK_INLINE v128 as_block(vi32 v) { return v; }
UK_INLINE vi32 from_block(v128 v) { return v; }
UK_INLINE vi16 widen_u8(v128 v) { return _mm_unpacklo_epi8(v, _mm_setzero_si128()); }
UK_INLINE vi16 widen_s8(v128 v) { return _mm_srai_epi16(_mm_unpacklo_epi8(v, v), 8); }
UK_INLINE vi32 widen_u16(vi16 v) { return _mm_unpacklo_epi16(v, _mm_setzero_si128()); }
UK_INLINE vi32 widen_s16(vi16 v) { return _mm_srai_epi32(_mm_unpacklo_epi16(v, v), 16); }
UK_INLINE v128 narrow_u8(vi16 v) { return _mm_packus_epi16(v, v); }
UK_INLINE v128 narrow_s8(vi16 v) { return _mm_packs_epi16(v, v); }
UK_INLINE vi16 narrow_s16(vi32 v) { return _mm_packs_epi32(v, v); }
UK_INLINE vi16 narrow_u16(vi32 v) { return narrow_s16(_mm_srai_epi32(_mm_slli_epi32(v, 16), 16)); }
UK_INLINE void stream_i32(void* p, vi32 v) { _mm_stream_si128((__m128i*) p, v); }

UK_INLINE vi32 bits_f32(vf32 v) { return _mm_castps_si128(v); }
UK_INLINE vf32 from_bits_f32(vi32 v) { return _mm_castsi128_ps(v); }
UK_INLINE vi16 as_i16(vi32 v) { return v; }
UK_INLINE vi16 pairs_i8(vi8 v) { return v; }
UK_INLINE vi8 bytes_i16(vi16 v) { return v; }
UK_INLINE vi32 as_i32(vi16 v) { return v; }
UK_INLINE vf32 convert_s32_f32(vi32 v) { return _mm_cvtepi32_ps(v); }
UK_INLINE vi32 round_f32_s32(vf32 v) { return _mm_cvtps_epi32(v); }
UK_INLINE float get_first_lane_f32(vf32 v) { return v[0]; }
UK_INLINE int32_t get_first_lane_s32(vi32 v) { return (int32_t) v[0]; }

UK_INLINE vf32 splat_f32(float x) { return _mm_set1_ps(x); }
UK_INLINE vf32 add_f32(vf32 a, vf32 b) { return _mm_add_ps(a, b); }
UK_INLINE vf32 sub_f32(vf32 a, vf32 b) { return _mm_sub_ps(a, b); }
UK_INLINE vf32 mul_f32(vf32 a, vf32 b) { return _mm_mul_ps(a, b); }
UK_INLINE vf32 div_f32(vf32 a, vf32 b) { return _mm_div_ps(a, b); }
UK_INLINE vf32 min_f32(vf32 a, vf32 b) { return _mm_min_ps(a, b); }
UK_INLINE vf32 max_f32(vf32 a, vf32 b) { return _mm_max_ps(a, b); }
UK_INLINE mask32 less_f32(vf32 a, vf32 b) { return bits_f32(_mm_cmplt_ps(a, b)); }
UK_INLINE mask32 is_nan_f32(vf32 v) { return bits_f32(_mm_cmpunord_ps(v, v)); }
UK_INLINE mask32 is_unordered_f32(vf32 a, vf32 b) { return bits_f32(_mm_cmpunord_ps(a, b)); }
UK_INLINE mask32 equal_f32(vf32 a, vf32 b) { return bits_f32(_mm_cmpeq_ps(a, b)); }
UK_INLINE mask32 less_equal_f32(vf32 a, vf32 b) { return bits_f32(_mm_cmple_ps(a, b)); }
UK_INLINE vf32 minimum_f32(vf32 a, vf32 b) { return _mm_or_ps(min_f32(a, b), from_bits_f32(is_nan_f32(a))); }
UK_INLINE vf32 sqrt_f32(vf32 v) { return _mm_sqrt_ps(v); }
UK_INLINE vf32 maximum_f32(vf32 a, vf32 b) { return _mm_or_ps(max_f32(a, b), from_bits_f32(is_nan_f32(a))); }

UK_INLINE vi32 splat_i32(uint32_t x) { return _mm_set1_epi32((int32_t) x); }
UK_INLINE vi32 add_i32(vi32 a, vi32 b) { return _mm_add_epi32(a, b); }
UK_INLINE vi32 sub_i32(vi32 a, vi32 b) { return _mm_sub_epi32(a, b); }
UK_INLINE vi32 and_i32(vi32 a, vi32 b) { return _mm_and_si128(a, b); }
UK_INLINE vi32 or_i32(vi32 a, vi32 b) { return _mm_or_si128(a, b); }
UK_INLINE vi32 xor_i32(vi32 a, vi32 b) { return _mm_xor_si128(a, b); }
UK_INLINE vi32 shl_i32(vi32 v, int bits) { return _mm_slli_epi32(v, bits); }
UK_INLINE vi32 shr_u32(vi32 v, int bits) { return _mm_srli_epi32(v, bits); }
UK_INLINE vi32 shr_s32(vi32 v, int bits) { return _mm_srai_epi32(v, bits); }
UK_INLINE mask32 greater_s32(vi32 a, vi32 b) { return _mm_cmpgt_epi32(a, b); }
UK_INLINE vi32 select_i32(mask32 m, vi32 if_true, vi32 if_false) { return or_i32(and_i32(m, if_true), _mm_andnot_si128(m, if_false)); }
UK_INLINE vi32 zip_first_i32(vi32 a, vi32 b) { return _mm_unpacklo_epi32(a, b); }
UK_INLINE vi32 zip_second_i32(vi32 a, vi32 b) { return _mm_unpackhi_epi32(a, b); }
UK_INLINE bool any_32(mask32 m) { return _mm_movemask_ps(from_bits_f32(m)) != 0; }
UK_INLINE mask32 and_32(mask32 a, mask32 b) { return and_i32(a, b); }
UK_INLINE mask32 or_32(mask32 a, mask32 b) { return or_i32(a, b); }
UK_INLINE mask32 not_32(mask32 m) { return xor_i32(m, splat_i32(0xFFFFFFFF)); }

UK_INLINE vi16 splat_i16(uint16_t x) { return _mm_set1_epi16((int16_t) x); }
UK_INLINE vi16 add_i16(vi16 a, vi16 b) { return _mm_add_epi16(a, b); }
UK_INLINE vi16 sub_i16(vi16 a, vi16 b) { return _mm_sub_epi16(a, b); }
UK_INLINE vi16 and_i16(vi16 a, vi16 b) { return _mm_and_si128(a, b); }
UK_INLINE vi16 or_i16(vi16 a, vi16 b) { return _mm_or_si128(a, b); }
UK_INLINE vi16 xor_i16(vi16 a, vi16 b) { return _mm_xor_si128(a, b); }
UK_INLINE vi16 shl_i16(vi16 v, int bits) { return _mm_slli_epi16(v, bits); }
UK_INLINE vi16 shr_u16(vi16 v, int bits) { return _mm_srli_epi16(v, bits); }
UK_INLINE vi16 shr_s16(vi16 v, int bits) { return _mm_srai_epi16(v, bits); }
UK_INLINE vi16 mul_high_u16(vi16 a, vi16 b) { return _mm_mulhi_epu16(a, b); }
UK_INLINE vi16 mul_add_i16(vi16 a, vi16 b, vi16 c) { return add_i16(_mm_mullo_epi16(a, b), c); }
UK_INLINE vi32 dot2_s16(vi32 sum, vi16 a, vi16 b) { return add_i32(sum, _mm_madd_epi16(a, b)); }
UK_INLINE vi16 min_s16(vi16 a, vi16 b) { return _mm_min_epi16(a, b); }
UK_INLINE vi16 max_s16(vi16 a, vi16 b) { return _mm_max_epi16(a, b); }
UK_INLINE mask16 greater_s16(vi16 a, vi16 b) { return _mm_cmpgt_epi16(a, b); }
UK_INLINE vi16 select_i16(mask16 m, vi16 if_true, vi16 if_false) { return select_i32(m, if_true, if_false); }
UK_INLINE vi32 join_first_i16(vi16 low, vi16 high) { return _mm_unpacklo_epi16(low, high); }
UK_INLINE vi32 join_second_i16(vi16 low, vi16 high) { return _mm_unpackhi_epi16(low, high); }

UK_INLINE vi8 splat_i8(uint8_t x) { return _mm_set1_epi8((char) x); }
UK_INLINE vi8 add_i8(vi8 a, vi8 b) { return _mm_add_epi8(a, b); }
UK_INLINE vi8 xor_i8(vi8 a, vi8 b) { return _mm_xor_si128(a, b); }
UK_INLINE vi8 average_u8(vi8 a, vi8 b) { return _mm_avg_epu8(a, b); }
UK_INLINE vi8 min_u8(vi8 a, vi8 b) { return _mm_min_epu8(a, b); }
UK_INLINE vi8 max_u8(vi8 a, vi8 b) { return _mm_max_epu8(a, b); }
UK_INLINE vi8 min_s8(vi8 a, vi8 b) { return select_i32(_mm_cmpgt_epi8(a, b), b, a); }
UK_INLINE vi8 max_s8(vi8 a, vi8 b) { return select_i32(_mm_cmpgt_epi8(a, b), a, b); }

UK_INLINE vi16 saturate_s32_s16(vi32 a, vi32 b) { return _mm_packs_epi32(a, b); }
UK_INLINE vi8 saturate_s16_s8(vi16 a, vi16 b) { return _mm_packs_epi16(a, b); }
UK_INLINE vi8 saturate_s16_u8(vi16 a, vi16 b) { return _mm_packus_epi16(a, b); }
UK_INLINE vi8 zip_first_i8(vi8 a, vi8 b) { return _mm_unpacklo_epi8(a, b); }
UK_INLINE vi8 zip_second_i8(vi8 a, vi8 b) { return _mm_unpackhi_epi8(a, b); }
UK_INLINE vi32 shift_lanes_down(vi32 v, size_t count) { return count == 2 ? _mm_shuffle_epi32(v, 0x4E) : _mm_shuffle_epi32(v, 0xB1); }

UK_INLINE vi32 mul_i32(vi32 a, vi32 b) {
  const vi32 even = _mm_mul_epu32(a, b), odd = _mm_mul_epu32(_mm_srli_epi64(a, 32), _mm_srli_epi64(b, 32));
  return _mm_unpacklo_epi32(_mm_shuffle_epi32(even, 0x08), _mm_shuffle_epi32(odd, 0x08));
}

UK_INLINE vi8 zip_segments_first(vi8 a, vi8 b, size_t element_bytes) {
  switch (element_bytes) {
    case 1: return _mm_unpacklo_epi8(a, b);
    case 2: return _mm_unpacklo_epi16(a, b);
    case 4: return _mm_unpacklo_epi32(a, b);
    default: return _mm_unpacklo_epi64(a, b);
  }
}

UK_INLINE vi8 zip_segments_second(vi8 a, vi8 b, size_t element_bytes) {
  switch (element_bytes) {
    case 1: return _mm_unpackhi_epi8(a, b);
    case 2: return _mm_unpackhi_epi16(a, b);
    case 4: return _mm_unpackhi_epi32(a, b);
    default: return _mm_unpackhi_epi64(a, b);
  }
}
