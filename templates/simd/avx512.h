#include <immintrin.h>

#include "common.h"
#include "reduce.h"
#include "portable/reduce_four.h"
#include "x86.h"

typedef __m512 vf32;
typedef __m512i vi32;
typedef __m512i vi16;
typedef __m512i vi8;
typedef __mmask16 mask32;
typedef __mmask32 mask16;

// A count that is known to be the whole vector needs no mask.
#define IS_WHOLE(n, lanes) (__builtin_constant_p(n) && (n) == (lanes))
UK_INLINE uint64_t first_bits(size_t n) { return ~UINT64_C(0) >> (64 - n); }

UK_INLINE __m128i load_quarter(const void* p, size_t bytes) {
  return IS_WHOLE(bytes, 16) ? _mm_loadu_si128((const __m128i*) p) : _mm_maskz_loadu_epi8((__mmask16) first_bits(bytes), p);
}

UK_INLINE __m256i load_half(const void* p, size_t bytes) {
  return IS_WHOLE(bytes, 32) ? _mm256_loadu_si256((const __m256i*) p) : _mm256_maskz_loadu_epi8((__mmask32) first_bits(bytes), p);
}

UK_INLINE vi8 load_i8(const void* p, size_t n) {
  return IS_WHOLE(n, 64) ? _mm512_loadu_si512(p) : _mm512_maskz_loadu_epi8(first_bits(n), p);
}

UK_INLINE void store_quarter(void* p, __m128i v, size_t bytes) {
  IS_WHOLE(bytes, 16) ? _mm_storeu_si128((__m128i*) p, v) : _mm_mask_storeu_epi8(p, (__mmask16) first_bits(bytes), v);
}

UK_INLINE void store_half(void* p, __m256i v, size_t bytes) {
  IS_WHOLE(bytes, 32) ? _mm256_storeu_si256((__m256i*) p, v) : _mm256_mask_storeu_epi8(p, (__mmask32) first_bits(bytes), v);
}

UK_INLINE void store_i8(void* p, vi8 v, size_t n) {
  IS_WHOLE(n, 64) ? _mm512_storeu_si512(p, v) : _mm512_mask_storeu_epi8(p, first_bits(n), v);
}

UK_INLINE vi8 load_where_i8(const void* p, vi8 mask) { return _mm512_maskz_loadu_epi8(_mm512_movepi8_mask(mask), p); }

UK_INLINE vf32 load_where_f16_f32(const uint16_t* p, vi8 mask) {
  return _mm512_cvtph_ps(_mm256_maskz_loadu_epi8((__mmask32) _mm512_movepi8_mask(mask), p));
}

UK_INLINE vi32 load_i32(const void* p, size_t n) { return load_i8(p, 4 * n); }
UK_INLINE vi16 load_i16(const void* p, size_t n) { return load_i8(p, 2 * n); }
UK_INLINE vf32 load_f16_f32(const uint16_t* p, size_t n) { return hide_conversion(_mm512_cvtph_ps(load_half(p, 2 * n))); }
UK_INLINE vi32 load_u16_i32(const uint16_t* p, size_t n) { return _mm512_cvtepu16_epi32(load_half(p, 2 * n)); }
UK_INLINE vi32 load_s16_i32(const int16_t* p, size_t n) { return _mm512_cvtepi16_epi32(load_half(p, 2 * n)); }
UK_INLINE vi32 load_u8_i32(const uint8_t* p, size_t n) { return _mm512_cvtepu8_epi32(load_quarter(p, n)); }
UK_INLINE vi32 load_s8_i32(const int8_t* p, size_t n) { return _mm512_cvtepi8_epi32(load_quarter(p, n)); }
UK_INLINE vi16 load_u8_i16(const uint8_t* p, size_t n) { return _mm512_cvtepu8_epi16(load_half(p, n)); }
UK_INLINE vi16 load_s8_i16(const int8_t* p, size_t n) { return _mm512_cvtepi8_epi16(load_half(p, n)); }

// Converting directly to memory runs at half the speed on AMD, so the result stays in a register.
UK_INLINE __m256i narrow_f16(vf32 v) {
  __m256i halves = _mm512_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT);
  __asm__("" : "+v"(halves));
  return halves;
}

UK_INLINE void store_i32(void* p, vi32 v, size_t n) { store_i8(p, v, 4 * n); }
UK_INLINE void store_i16(void* p, vi16 v, size_t n) { store_i8(p, v, 2 * n); }
UK_INLINE void store_f32_f16(uint16_t* p, vf32 v, size_t n) { store_half(p, narrow_f16(v), 2 * n); }
UK_INLINE void store_i32_u16(uint16_t* p, vi32 v, size_t n) { store_half(p, _mm512_cvtepi32_epi16(v), 2 * n); }
UK_INLINE void store_i32_u8(uint8_t* p, vi32 v, size_t n) { store_quarter(p, _mm512_cvtepi32_epi8(v), n); }
UK_INLINE void store_i16_u8(uint8_t* p, vi16 v, size_t n) { store_half(p, _mm512_cvtepi16_epi8(v), n); }
UK_INLINE void stream_i32(void* p, vi32 v) { _mm512_stream_si512((__m512i*) p, v); }
UK_INLINE void stream_f32_f16(uint16_t* p, vf32 v) { _mm256_stream_si256((__m256i*) p, narrow_f16(v)); }

UK_INLINE vi32 bits_f32(vf32 v) { return _mm512_castps_si512(v); }
UK_INLINE vf32 from_bits_f32(vi32 v) { return _mm512_castsi512_ps(v); }
UK_INLINE vi16 as_i16(vi32 v) { return v; }
UK_INLINE vi8 bytes_i16(vi16 v) { return v; }
UK_INLINE vi32 as_i32(vi16 v) { return v; }
UK_INLINE vf32 convert_s32_f32(vi32 v) { return _mm512_cvtepi32_ps(v); }
UK_INLINE vi32 round_f32_s32(vf32 v) { return _mm512_cvtps_epi32(v); }
UK_INLINE float get_first_lane_f32(vf32 v) { return v[0]; }
UK_INLINE int32_t get_first_lane_s32(vi32 v) { return (int32_t) v[0]; }

UK_INLINE vf32 splat_f32(float x) { return _mm512_set1_ps(x); }
UK_INLINE vf32 add_f32(vf32 a, vf32 b) { return _mm512_add_ps(a, b); }
UK_INLINE vf32 sub_f32(vf32 a, vf32 b) { return _mm512_sub_ps(a, b); }
UK_INLINE vf32 mul_f32(vf32 a, vf32 b) { return _mm512_mul_ps(a, b); }
UK_INLINE vf32 div_f32(vf32 a, vf32 b) { return _mm512_div_ps(a, b); }
UK_INLINE vf32 min_f32(vf32 a, vf32 b) { return _mm512_min_ps(a, b); }
UK_INLINE vf32 max_f32(vf32 a, vf32 b) { return _mm512_max_ps(a, b); }
UK_INLINE vf32 mul_add_f32(vf32 a, vf32 b, vf32 c) { return _mm512_fmadd_ps(a, b, c); }
UK_INLINE vf32 scale_f32(vf32 v, vi32 n) { return _mm512_scalef_ps(v, convert_s32_f32(n)); }
UK_INLINE mask32 less_f32(vf32 a, vf32 b) { return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ); }
UK_INLINE mask32 is_nan_f32(vf32 v) { return _mm512_cmp_ps_mask(v, v, _CMP_UNORD_Q); }
UK_INLINE mask32 is_unordered_f32(vf32 a, vf32 b) { return _mm512_cmp_ps_mask(a, b, _CMP_UNORD_Q); }
UK_INLINE mask32 equal_f32(vf32 a, vf32 b) { return _mm512_cmp_ps_mask(a, b, _CMP_EQ_OQ); }
UK_INLINE mask32 less_equal_f32(vf32 a, vf32 b) { return _mm512_cmp_ps_mask(a, b, _CMP_LE_OQ); }
UK_INLINE vf32 minimum_f32(vf32 a, vf32 b) { return _mm512_mask_min_ps(a, _mm512_cmp_ps_mask(a, a, _CMP_ORD_Q), a, b); }
UK_INLINE vf32 sqrt_f32(vf32 v) { return _mm512_sqrt_ps(v); }
UK_INLINE vf32 round_f32(vf32 v) { return _mm512_roundscale_ps(v, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC); }
UK_INLINE vf32 floor_f32(vf32 v) { return _mm512_roundscale_ps(v, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC); }
UK_INLINE vf32 ceil_f32(vf32 v) { return _mm512_roundscale_ps(v, _MM_FROUND_TO_POS_INF | _MM_FROUND_NO_EXC); }
UK_INLINE vf32 trunc_f32(vf32 v) { return _mm512_roundscale_ps(v, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC); }
UK_INLINE vf32 maximum_f32(vf32 a, vf32 b) { return _mm512_mask_max_ps(a, _mm512_cmp_ps_mask(a, a, _CMP_ORD_Q), a, b); }

UK_INLINE vi32 splat_i32(uint32_t x) { return _mm512_set1_epi32((int32_t) x); }
UK_INLINE vi32 add_i32(vi32 a, vi32 b) { return _mm512_add_epi32(a, b); }
UK_INLINE vi32 sub_i32(vi32 a, vi32 b) { return _mm512_sub_epi32(a, b); }
UK_INLINE vi32 mul_i32(vi32 a, vi32 b) { return _mm512_mullo_epi32(a, b); }
UK_INLINE vi32 min_s32(vi32 a, vi32 b) { return _mm512_min_epi32(a, b); }
UK_INLINE vi32 max_s32(vi32 a, vi32 b) { return _mm512_max_epi32(a, b); }
UK_INLINE vi32 and_i32(vi32 a, vi32 b) { return _mm512_and_si512(a, b); }
UK_INLINE vi32 or_i32(vi32 a, vi32 b) { return _mm512_or_si512(a, b); }
UK_INLINE vi32 xor_i32(vi32 a, vi32 b) { return _mm512_xor_si512(a, b); }
UK_INLINE vi32 shl_i32(vi32 v, int bits) { return _mm512_slli_epi32(v, bits); }
UK_INLINE vi32 shr_u32(vi32 v, int bits) { return _mm512_srli_epi32(v, bits); }
UK_INLINE vi32 shr_s32(vi32 v, int bits) { return _mm512_srai_epi32(v, bits); }
UK_INLINE mask32 greater_s32(vi32 a, vi32 b) { return _mm512_cmpgt_epi32_mask(a, b); }
UK_INLINE vi32 select_i32(mask32 m, vi32 if_true, vi32 if_false) { return _mm512_mask_blend_epi32(m, if_false, if_true); }
UK_INLINE bool any_32(mask32 m) { return m != 0; }
UK_INLINE mask32 and_32(mask32 a, mask32 b) { return _kand_mask16(a, b); }
UK_INLINE mask32 or_32(mask32 a, mask32 b) { return _kor_mask16(a, b); }
UK_INLINE mask32 not_32(mask32 m) { return _knot_mask16(m); }
UK_INLINE vi32 lookup_i32(vi32 a, vi32 b, vi32 index) { return _mm512_permutex2var_epi32(a, index, b); }

UK_INLINE vi16 splat_i16(uint16_t x) { return _mm512_set1_epi16((int16_t) x); }
UK_INLINE vi16 add_i16(vi16 a, vi16 b) { return _mm512_add_epi16(a, b); }
UK_INLINE vi16 sub_i16(vi16 a, vi16 b) { return _mm512_sub_epi16(a, b); }
UK_INLINE vi16 and_i16(vi16 a, vi16 b) { return _mm512_and_si512(a, b); }
UK_INLINE vi16 or_i16(vi16 a, vi16 b) { return _mm512_or_si512(a, b); }
UK_INLINE vi16 xor_i16(vi16 a, vi16 b) { return _mm512_xor_si512(a, b); }
UK_INLINE vi16 shl_i16(vi16 v, int bits) { return _mm512_slli_epi16(v, bits); }
UK_INLINE vi16 shr_u16(vi16 v, int bits) { return _mm512_srli_epi16(v, bits); }
UK_INLINE vi16 shr_s16(vi16 v, int bits) { return _mm512_srai_epi16(v, bits); }
UK_INLINE vi16 mul_high_u16(vi16 a, vi16 b) { return _mm512_mulhi_epu16(a, b); }
UK_INLINE vi16 mul_add_i16(vi16 a, vi16 b, vi16 c) { return add_i16(_mm512_mullo_epi16(a, b), c); }
UK_INLINE vi16 mul_round_s16(vi16 a, vi16 b) { return _mm512_mulhrs_epi16(a, b); }
// With the intrinsic for the addition, gcc keeps each sum twice, in two vector types, and spills a full tile.
UK_INLINE vi32 dot2_s16(vi32 sum, vi16 a, vi16 b) {
  __asm__("vpaddd {%1, %0, %0|%0, %0, %1}" : "+v"(sum) : "v"(_mm512_madd_epi16(a, b)));
  return sum;
}
UK_INLINE vi16 min_s16(vi16 a, vi16 b) { return _mm512_min_epi16(a, b); }
UK_INLINE vi16 max_s16(vi16 a, vi16 b) { return _mm512_max_epi16(a, b); }
UK_INLINE mask16 greater_s16(vi16 a, vi16 b) { return _mm512_cmpgt_epi16_mask(a, b); }
UK_INLINE vi16 select_i16(mask16 m, vi16 if_true, vi16 if_false) { return _mm512_mask_blend_epi16(m, if_false, if_true); }
UK_INLINE vi16 lookup_i16(vi16 a, vi16 b, vi16 index) { return _mm512_permutex2var_epi16(a, index, b); }

UK_INLINE vi8 splat_i8(uint8_t x) { return _mm512_set1_epi8((char) x); }
UK_INLINE vi8 add_i8(vi8 a, vi8 b) { return _mm512_add_epi8(a, b); }
UK_INLINE vi8 xor_i8(vi8 a, vi8 b) { return _mm512_xor_si512(a, b); }
UK_INLINE vi8 average_u8(vi8 a, vi8 b) { return _mm512_avg_epu8(a, b); }
UK_INLINE vi8 min_u8(vi8 a, vi8 b) { return _mm512_min_epu8(a, b); }
UK_INLINE vi8 max_u8(vi8 a, vi8 b) { return _mm512_max_epu8(a, b); }
UK_INLINE vi8 min_s8(vi8 a, vi8 b) { return _mm512_min_epi8(a, b); }
UK_INLINE vi8 max_s8(vi8 a, vi8 b) { return _mm512_max_epi8(a, b); }

// Packing works inside 128-bit blocks, and so alternates 8-byte words of its two operands.
UK_INLINE vi8 order_packed_words(vi8 v) { return _mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7), v); }
UK_INLINE vi16 saturate_s32_s16(vi32 a, vi32 b) { return order_packed_words(_mm512_packs_epi32(a, b)); }
UK_INLINE vi8 saturate_s16_s8(vi16 a, vi16 b) { return order_packed_words(_mm512_packs_epi16(a, b)); }
UK_INLINE vi8 saturate_s16_u8(vi16 a, vi16 b) { return order_packed_words(_mm512_packus_epi16(a, b)); }
UK_INLINE vi8 alternate_halves(vi8 v) { return _mm512_permutexvar_epi64(_mm512_setr_epi64(0, 4, 1, 5, 2, 6, 3, 7), v); }
UK_INLINE vi8 zip_first_i8(vi8 a, vi8 b) { return _mm512_unpacklo_epi8(alternate_halves(a), alternate_halves(b)); }
UK_INLINE vi8 zip_second_i8(vi8 a, vi8 b) { return _mm512_unpackhi_epi8(alternate_halves(a), alternate_halves(b)); }

UK_INLINE vi32 shift_lanes_down(vi32 v, size_t count) {
  if (count >= 4) return count == 8 ? _mm512_shuffle_i32x4(v, v, 0x4E) : _mm512_shuffle_i32x4(v, v, 0xB1);
  return count == 2 ? _mm512_shuffle_epi32(v, _MM_PERM_BADC) : _mm512_shuffle_epi32(v, _MM_PERM_CDAB);
}

// The empty asm stops gcc from reassociating a chain of sums, which spills every product.
UK_INLINE vi16 dot2_u8_s8(vi16 sum, vi8 a, vi8 b) {
  sum = add_i16(sum, _mm512_maddubs_epi16(a, b));
  __asm__("" : "+v"(sum));
  return sum;
}

// AMD's multipliers are separate from its adders, and a * 1 + b is exactly a + b. The 1 is opaque,
// so that compilers keep the multiplication.
UK_INLINE vf32 fused_add_f32(vf32 a, vf32 b) {
  vf32 one = splat_f32(1);
  __asm__("" : "+v"(one));
  return mul_add_f32(b, one, a);
}

// Pairs are used twice, and without this gcc would load them twice.
UK_INLINE vi16 pairs_i8(vi8 v) {
  __asm__("" : "+v"(v));
  return v;
}

UK_INLINE vi8 zip_segments_first(vi8 a, vi8 b, size_t element_bytes) {
  switch (element_bytes) {
    case 1: return _mm512_unpacklo_epi8(a, b);
    case 2: return _mm512_unpacklo_epi16(a, b);
    case 4: return _mm512_unpacklo_epi32(a, b);
    default: return _mm512_unpacklo_epi64(a, b);
  }
}

UK_INLINE vi8 zip_segments_second(vi8 a, vi8 b, size_t element_bytes) {
  switch (element_bytes) {
    case 1: return _mm512_unpackhi_epi8(a, b);
    case 2: return _mm512_unpackhi_epi16(a, b);
    case 4: return _mm512_unpackhi_epi32(a, b);
    default: return _mm512_unpackhi_epi64(a, b);
  }
}

UK_INLINE vi8 load_segments(const void* const segments[]) {
  vi8 v = _mm512_zextsi128_si512(load_quarter(segments[0], 16));
  v = _mm512_inserti32x4(v, load_quarter(segments[1], 16), 1);
  v = _mm512_inserti32x4(v, load_quarter(segments[2], 16), 2);
  return _mm512_inserti32x4(v, load_quarter(segments[3], 16), 3);
}
