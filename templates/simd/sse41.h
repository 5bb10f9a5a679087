#include <smmintrin.h>

#include "sse2.h"

UK_INLINE vi16 widen_u8(v128 v) { return _mm_cvtepu8_epi16(v); }
UK_INLINE vi16 widen_s8(v128 v) { return _mm_cvtepi8_epi16(v); }
UK_INLINE vi32 widen_u16(vi16 v) { return _mm_cvtepu16_epi32(v); }
UK_INLINE vi32 widen_s16(vi16 v) { return _mm_cvtepi16_epi32(v); }
UK_INLINE vi16 narrow_u16(vi32 v) { return _mm_packus_epi32(v, v); }
UK_INLINE vi32 load_u8_i32(const uint8_t* p, size_t n) { return _mm_cvtepu8_epi32(load_block(p, n)); }
UK_INLINE vi32 load_s8_i32(const int8_t* p, size_t n) { return _mm_cvtepi8_epi32(load_block(p, n)); }

UK_INLINE vf32 round_f32(vf32 v) { return _mm_round_ps(v, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC); }
UK_INLINE vf32 floor_f32(vf32 v) { return _mm_round_ps(v, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC); }
UK_INLINE vf32 ceil_f32(vf32 v) { return _mm_round_ps(v, _MM_FROUND_TO_POS_INF | _MM_FROUND_NO_EXC); }
UK_INLINE vf32 trunc_f32(vf32 v) { return _mm_round_ps(v, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC); }

UK_INLINE vi32 select_i32(mask32 m, vi32 if_true, vi32 if_false) { return _mm_blendv_epi8(if_false, if_true, m); }
UK_INLINE vi32 mul_i32(vi32 a, vi32 b) { return _mm_mullo_epi32(a, b); }
UK_INLINE vi32 min_s32(vi32 a, vi32 b) { return _mm_min_epi32(a, b); }
UK_INLINE vi32 max_s32(vi32 a, vi32 b) { return _mm_max_epi32(a, b); }
UK_INLINE vi8 min_s8(vi8 a, vi8 b) { return _mm_min_epi8(a, b); }
UK_INLINE vi8 max_s8(vi8 a, vi8 b) { return _mm_max_epi8(a, b); }

// An index with its top bit set gives zero.
UK_INLINE vi8 lookup_i8(vi8 a, vi8 b, vi8 index) {
  const vi8 in_a = _mm_add_epi8(index, splat_i8(0x70)), in_b = _mm_sub_epi8(index, splat_i8(16));
  return _mm_or_si128(_mm_shuffle_epi8(a, in_a), _mm_shuffle_epi8(b, in_b));
}

// The empty asm stops gcc from reassociating a chain of sums, which spills every product.
UK_INLINE vi16 dot2_u8_s8(vi16 sum, vi8 a, vi8 b) {
  sum = add_i16(sum, _mm_maddubs_epi16(a, b));
  __asm__("" : "+x"(sum));
  return sum;
}
