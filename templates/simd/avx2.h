#include <immintrin.h>

#include "common.h"
#include "pieces.h"
#include "reduce.h"
#include "portable/reduce_four.h"
#include "x86.h"

typedef __m256 vf32;
typedef __m256i vi32;
typedef __m256i vi16;
typedef __m256i vi8;
typedef __m256i mask32;
typedef __m256i mask16;

UK_INLINE v128 low_block(vi8 v) { return _mm256_castsi256_si128(v); }
UK_INLINE v128 high_block(vi8 v) { return _mm256_extracti128_si256(v, 1); }

// Overlapping scalar accesses, since masked moves store slowly on AMD, and QEMU faults on their masked lanes.
UK_INLINE vi8 load_i8(const void* p, size_t n) {
  if (n == 32) return _mm256_loadu_si256((const __m256i*) p);
  if (n <= 16) return _mm256_zextsi128_si256(load_block(p, n));
  return _mm256_set_m128i(load_block((const v128*) p + 1, n - 16), load_block(p, 16));
}

UK_INLINE void store_i8(void* p, vi8 v, size_t n) {
  if (n == 32) {
    _mm256_storeu_si256((__m256i*) p, v);
  } else if (n <= 16) {
    store_block(p, low_block(v), n);
  } else {
    store_block(p, low_block(v), 16);
    store_block((v128*) p + 1, high_block(v), n - 16);
  }
}

UK_INLINE vi32 load_i32(const void* p, size_t n) { return load_i8(p, 4 * n); }
UK_INLINE vi16 load_i16(const void* p, size_t n) { return load_i8(p, 2 * n); }
UK_INLINE vf32 load_f16_f32(const uint16_t* p, size_t n) { return hide_conversion(_mm256_cvtph_ps(load_block(p, 2 * n))); }
UK_INLINE vi32 load_u16_i32(const uint16_t* p, size_t n) { return _mm256_cvtepu16_epi32(load_block(p, 2 * n)); }
// A broadcasting load and one shuffle, where widening and shifting take three vector operations on AMD.
UK_INLINE vf32 load_bf16_f32(const uint16_t* p, size_t n) {
  const vi32 indices = _mm256_setr_epi32(0x01008080, 0x03028080, 0x05048080, 0x07068080, 0x09088080, 0x0B0A8080, 0x0D0C8080, 0x0F0E8080);
  return _mm256_castsi256_ps(_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(load_block(p, 2 * n)), indices));
}
UK_INLINE vi32 load_s16_i32(const int16_t* p, size_t n) { return _mm256_cvtepi16_epi32(load_block(p, 2 * n)); }
UK_INLINE vi32 load_u8_i32(const uint8_t* p, size_t n) { return _mm256_cvtepu8_epi32(load_block(p, n)); }
UK_INLINE vi32 load_s8_i32(const int8_t* p, size_t n) { return _mm256_cvtepi8_epi32(load_block(p, n)); }
UK_INLINE vi16 load_u8_i16(const uint8_t* p, size_t n) { return _mm256_cvtepu8_epi16(load_block(p, n)); }
UK_INLINE vi16 load_s8_i16(const int8_t* p, size_t n) { return _mm256_cvtepi8_epi16(load_block(p, n)); }

// Converting directly to memory runs at half the speed on AMD, so the result stays in a register.
UK_INLINE v128 narrow_f16(vf32 v) {
  v128 halves = _mm256_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT);
  __asm__("" : "+x"(halves));
  return halves;
}

UK_INLINE v128 narrow_s16(vi32 v) { return _mm_packs_epi32(low_block(v), high_block(v)); }
UK_INLINE v128 narrow_u16(vi32 v) { return _mm_packus_epi32(low_block(v), high_block(v)); }
UK_INLINE void store_i32(void* p, vi32 v, size_t n) { store_i8(p, v, 4 * n); }
UK_INLINE void store_i16(void* p, vi16 v, size_t n) { store_i8(p, v, 2 * n); }
UK_INLINE void store_f32_f16(uint16_t* p, vf32 v, size_t n) { store_block(p, narrow_f16(v), 2 * n); }
UK_INLINE void store_i32_u16(uint16_t* p, vi32 v, size_t n) { store_block(p, narrow_u16(v), 2 * n); }
UK_INLINE void store_i32_u8(uint8_t* p, vi32 v, size_t n) { store_block(p, _mm_packus_epi16(narrow_s16(v), narrow_s16(v)), n); }
UK_INLINE void store_i32_s8(int8_t* p, vi32 v, size_t n) { store_block(p, _mm_packs_epi16(narrow_s16(v), narrow_s16(v)), n); }
UK_INLINE void store_i16_u8(uint8_t* p, vi16 v, size_t n) { store_block(p, _mm_packus_epi16(low_block(v), high_block(v)), n); }
UK_INLINE void store_i16_s8(int8_t* p, vi16 v, size_t n) { store_block(p, _mm_packs_epi16(low_block(v), high_block(v)), n); }
UK_INLINE void stream_i32(void* p, vi32 v) { _mm256_stream_si256((__m256i*) p, v); }
UK_INLINE void stream_f32_f16(uint16_t* p, vf32 v) { _mm_stream_si128((v128*) p, narrow_f16(v)); }

UK_INLINE vi32 bits_f32(vf32 v) { return _mm256_castps_si256(v); }
UK_INLINE vf32 from_bits_f32(vi32 v) { return _mm256_castsi256_ps(v); }
UK_INLINE vi16 as_i16(vi32 v) { return v; }
UK_INLINE vi8 bytes_i16(vi16 v) { return v; }
UK_INLINE vi32 as_i32(vi16 v) { return v; }
UK_INLINE vf32 convert_s32_f32(vi32 v) { return _mm256_cvtepi32_ps(v); }
UK_INLINE vi32 round_f32_s32(vf32 v) { return _mm256_cvtps_epi32(v); }
UK_INLINE float get_first_lane_f32(vf32 v) { return v[0]; }
UK_INLINE int32_t get_first_lane_s32(vi32 v) { return (int32_t) v[0]; }

UK_INLINE vf32 splat_f32(float x) { return _mm256_set1_ps(x); }
UK_INLINE vf32 add_f32(vf32 a, vf32 b) { return _mm256_add_ps(a, b); }
UK_INLINE vf32 sub_f32(vf32 a, vf32 b) { return _mm256_sub_ps(a, b); }
UK_INLINE vf32 mul_f32(vf32 a, vf32 b) { return _mm256_mul_ps(a, b); }
UK_INLINE vf32 div_f32(vf32 a, vf32 b) { return _mm256_div_ps(a, b); }
UK_INLINE vf32 min_f32(vf32 a, vf32 b) { return _mm256_min_ps(a, b); }
UK_INLINE vf32 max_f32(vf32 a, vf32 b) { return _mm256_max_ps(a, b); }
UK_INLINE vf32 mul_add_f32(vf32 a, vf32 b, vf32 c) { return _mm256_fmadd_ps(a, b, c); }
UK_INLINE mask32 less_f32(vf32 a, vf32 b) { return bits_f32(_mm256_cmp_ps(a, b, _CMP_LT_OQ)); }
UK_INLINE mask32 is_nan_f32(vf32 v) { return bits_f32(_mm256_cmp_ps(v, v, _CMP_UNORD_Q)); }
UK_INLINE mask32 is_unordered_f32(vf32 a, vf32 b) { return bits_f32(_mm256_cmp_ps(a, b, _CMP_UNORD_Q)); }
UK_INLINE mask32 equal_f32(vf32 a, vf32 b) { return bits_f32(_mm256_cmp_ps(a, b, _CMP_EQ_OQ)); }
UK_INLINE mask32 less_equal_f32(vf32 a, vf32 b) { return bits_f32(_mm256_cmp_ps(a, b, _CMP_LE_OQ)); }
UK_INLINE vf32 minimum_f32(vf32 a, vf32 b) { return _mm256_or_ps(min_f32(a, b), from_bits_f32(is_nan_f32(a))); }
UK_INLINE vf32 sqrt_f32(vf32 v) { return _mm256_sqrt_ps(v); }
UK_INLINE vf32 round_f32(vf32 v) { return _mm256_round_ps(v, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC); }
UK_INLINE vf32 floor_f32(vf32 v) { return _mm256_round_ps(v, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC); }
UK_INLINE vf32 ceil_f32(vf32 v) { return _mm256_round_ps(v, _MM_FROUND_TO_POS_INF | _MM_FROUND_NO_EXC); }
UK_INLINE vf32 trunc_f32(vf32 v) { return _mm256_round_ps(v, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC); }
UK_INLINE vf32 maximum_f32(vf32 a, vf32 b) { return _mm256_or_ps(max_f32(a, b), from_bits_f32(is_nan_f32(a))); }

UK_INLINE vi32 splat_i32(uint32_t x) { return _mm256_set1_epi32((int32_t) x); }
UK_INLINE vi32 add_i32(vi32 a, vi32 b) { return _mm256_add_epi32(a, b); }
UK_INLINE vi32 sub_i32(vi32 a, vi32 b) { return _mm256_sub_epi32(a, b); }
UK_INLINE vi32 mul_i32(vi32 a, vi32 b) { return _mm256_mullo_epi32(a, b); }
UK_INLINE vi32 min_s32(vi32 a, vi32 b) { return _mm256_min_epi32(a, b); }
UK_INLINE vi32 max_s32(vi32 a, vi32 b) { return _mm256_max_epi32(a, b); }
UK_INLINE vi32 and_i32(vi32 a, vi32 b) { return _mm256_and_si256(a, b); }
UK_INLINE vi32 or_i32(vi32 a, vi32 b) { return _mm256_or_si256(a, b); }
UK_INLINE vi32 xor_i32(vi32 a, vi32 b) { return _mm256_xor_si256(a, b); }
UK_INLINE vi32 shl_i32(vi32 v, int bits) { return _mm256_slli_epi32(v, bits); }
UK_INLINE vi32 shr_u32(vi32 v, int bits) { return _mm256_srli_epi32(v, bits); }
UK_INLINE vi32 shr_s32(vi32 v, int bits) { return _mm256_srai_epi32(v, bits); }
UK_INLINE mask32 greater_s32(vi32 a, vi32 b) { return _mm256_cmpgt_epi32(a, b); }
UK_INLINE vi32 select_i32(mask32 m, vi32 if_true, vi32 if_false) { return _mm256_blendv_epi8(if_false, if_true, m); }
UK_INLINE vi32 zip_first_i32(vi32 a, vi32 b) { return _mm256_permute2x128_si256(_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b), 0x20); }
UK_INLINE vi32 zip_second_i32(vi32 a, vi32 b) { return _mm256_permute2x128_si256(_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b), 0x31); }
UK_INLINE bool any_32(mask32 m) { return _mm256_movemask_ps(from_bits_f32(m)) != 0; }
UK_INLINE mask32 and_32(mask32 a, mask32 b) { return and_i32(a, b); }
UK_INLINE mask32 or_32(mask32 a, mask32 b) { return or_i32(a, b); }
UK_INLINE mask32 not_32(mask32 m) { return xor_i32(m, splat_i32(0xFFFFFFFF)); }

UK_INLINE vi16 splat_i16(uint16_t x) { return _mm256_set1_epi16((int16_t) x); }
UK_INLINE vi16 add_i16(vi16 a, vi16 b) { return _mm256_add_epi16(a, b); }
UK_INLINE vi16 sub_i16(vi16 a, vi16 b) { return _mm256_sub_epi16(a, b); }
UK_INLINE vi16 and_i16(vi16 a, vi16 b) { return _mm256_and_si256(a, b); }
UK_INLINE vi16 or_i16(vi16 a, vi16 b) { return _mm256_or_si256(a, b); }
UK_INLINE vi16 xor_i16(vi16 a, vi16 b) { return _mm256_xor_si256(a, b); }
UK_INLINE vi16 shl_i16(vi16 v, int bits) { return _mm256_slli_epi16(v, bits); }
UK_INLINE vi16 shr_u16(vi16 v, int bits) { return _mm256_srli_epi16(v, bits); }
UK_INLINE vi16 shr_s16(vi16 v, int bits) { return _mm256_srai_epi16(v, bits); }
UK_INLINE vi16 mul_high_u16(vi16 a, vi16 b) { return _mm256_mulhi_epu16(a, b); }
UK_INLINE vi16 mul_add_i16(vi16 a, vi16 b, vi16 c) { return add_i16(_mm256_mullo_epi16(a, b), c); }
UK_INLINE vi16 mul_round_s16(vi16 a, vi16 b) { return _mm256_mulhrs_epi16(a, b); }
// With the intrinsic for the addition, gcc keeps each sum twice, in two vector types, and spills a full tile.
UK_INLINE vi32 dot2_s16(vi32 sum, vi16 a, vi16 b) {
  __asm__("vpaddd {%1, %0, %0|%0, %0, %1}" : "+x"(sum) : "x"(_mm256_madd_epi16(a, b)));
  return sum;
}
UK_INLINE vi16 min_s16(vi16 a, vi16 b) { return _mm256_min_epi16(a, b); }
UK_INLINE vi16 max_s16(vi16 a, vi16 b) { return _mm256_max_epi16(a, b); }
UK_INLINE vi32 join_first_i16(vi16 low, vi16 high) { return _mm256_permute2x128_si256(_mm256_unpacklo_epi16(low, high), _mm256_unpackhi_epi16(low, high), 0x20); }
UK_INLINE vi32 join_second_i16(vi16 low, vi16 high) { return _mm256_permute2x128_si256(_mm256_unpacklo_epi16(low, high), _mm256_unpackhi_epi16(low, high), 0x31); }
UK_INLINE mask16 greater_s16(vi16 a, vi16 b) { return _mm256_cmpgt_epi16(a, b); }
UK_INLINE vi16 select_i16(mask16 m, vi16 if_true, vi16 if_false) { return select_i32(m, if_true, if_false); }

UK_INLINE vi8 splat_i8(uint8_t x) { return _mm256_set1_epi8((char) x); }
UK_INLINE vi8 add_i8(vi8 a, vi8 b) { return _mm256_add_epi8(a, b); }
UK_INLINE vi8 xor_i8(vi8 a, vi8 b) { return _mm256_xor_si256(a, b); }
UK_INLINE vi8 blend_i8(vi8 mask, vi8 if_true, vi8 if_false) { return _mm256_blendv_epi8(if_false, if_true, mask); }
UK_INLINE vi8 average_u8(vi8 a, vi8 b) { return _mm256_avg_epu8(a, b); }
UK_INLINE vi8 min_u8(vi8 a, vi8 b) { return _mm256_min_epu8(a, b); }
UK_INLINE vi8 max_u8(vi8 a, vi8 b) { return _mm256_max_epu8(a, b); }
UK_INLINE vi8 min_s8(vi8 a, vi8 b) { return _mm256_min_epi8(a, b); }
UK_INLINE vi8 max_s8(vi8 a, vi8 b) { return _mm256_max_epi8(a, b); }

// Packing works inside 128-bit blocks, and so alternates 8-byte words of its two operands.
UK_INLINE vi8 order_packed_words(vi8 v) { return _mm256_permute4x64_epi64(v, 0xD8); }
UK_INLINE vi16 saturate_s32_s16(vi32 a, vi32 b) { return order_packed_words(_mm256_packs_epi32(a, b)); }
UK_INLINE vi8 saturate_s16_s8(vi16 a, vi16 b) { return order_packed_words(_mm256_packs_epi16(a, b)); }
UK_INLINE vi8 saturate_s16_u8(vi16 a, vi16 b) { return order_packed_words(_mm256_packus_epi16(a, b)); }
UK_INLINE vi8 zip_first_i8(vi8 a, vi8 b) { return _mm256_permute2x128_si256(_mm256_unpacklo_epi8(a, b), _mm256_unpackhi_epi8(a, b), 0x20); }
UK_INLINE vi8 zip_second_i8(vi8 a, vi8 b) { return _mm256_permute2x128_si256(_mm256_unpacklo_epi8(a, b), _mm256_unpackhi_epi8(a, b), 0x31); }

UK_INLINE vi32 shift_lanes_down(vi32 v, size_t count) {
  if (count == 4) return _mm256_zextsi128_si256(high_block(v));
  return count == 2 ? _mm256_shuffle_epi32(v, 0x4E) : _mm256_shuffle_epi32(v, 0xB1);
}

// The empty asm stops gcc from reassociating a chain of sums, which spills every product.
UK_INLINE vi16 dot2_u8_s8(vi16 sum, vi8 a, vi8 b) {
  sum = add_i16(sum, _mm256_maddubs_epi16(a, b));
  __asm__("" : "+x"(sum));
  return sum;
}

UK_INLINE vi32 lookup_i32(vi32 a, vi32 b, vi32 index) {
  const mask32 second = greater_s32(index, splat_i32(7));
  return select_i32(second, _mm256_permutevar8x32_epi32(b, index), _mm256_permutevar8x32_epi32(a, index));
}

// The shuffle stays inside 128-bit blocks, so a second one reads the blocks swapped. An index from 32
// on gives zero.
UK_INLINE vi8 shuffle_i8(vi8 v, vi8 index) {
  // Flipping bit 4 in the high block leaves it set where a byte comes from the other block.
  const vi8 relative = _mm256_xor_si256(index, _mm256_set_m128i(_mm_set1_epi8(16), _mm_setzero_si128()));
  // Adding 0x70 sets the top bit, which gives zero, unless the index is under 16.
  const vi8 own = _mm256_adds_epu8(relative, splat_i8(0x70));
  const vi8 other = _mm256_adds_epu8(_mm256_xor_si256(relative, splat_i8(16)), splat_i8(0x70));
  return _mm256_or_si256(_mm256_shuffle_epi8(v, own), _mm256_shuffle_epi8(_mm256_permute2x128_si256(v, v, 1), other));
}

UK_INLINE vi8 lookup_i8(vi8 a, vi8 b, vi8 index) {
  return _mm256_or_si256(shuffle_i8(a, index), shuffle_i8(b, _mm256_xor_si256(index, splat_i8(32))));
}

UK_INLINE vi16 lookup_i16(vi16 a, vi16 b, vi16 index) {
  return lookup_i8(a, b, add_i16(_mm256_mullo_epi16(index, splat_i16(0x0202)), splat_i16(0x0100)));
}

// AMD's multipliers are separate from its adders, and a * 1 + b is exactly a + b. The 1 is opaque,
// so that compilers keep the multiplication.
UK_INLINE vf32 fused_add_f32(vf32 a, vf32 b) {
  vf32 one = splat_f32(1);
  __asm__("" : "+x"(one));
  return mul_add_f32(b, one, a);
}

// Pairs are used twice, and without this gcc would load them twice.
UK_INLINE vi16 pairs_i8(vi8 v) {
  __asm__("" : "+x"(v));
  return v;
}

UK_INLINE vi8 zip_segments_first(vi8 a, vi8 b, size_t element_bytes) {
  switch (element_bytes) {
    case 1: return _mm256_unpacklo_epi8(a, b);
    case 2: return _mm256_unpacklo_epi16(a, b);
    case 4: return _mm256_unpacklo_epi32(a, b);
    default: return _mm256_unpacklo_epi64(a, b);
  }
}

UK_INLINE vi8 zip_segments_second(vi8 a, vi8 b, size_t element_bytes) {
  switch (element_bytes) {
    case 1: return _mm256_unpackhi_epi8(a, b);
    case 2: return _mm256_unpackhi_epi16(a, b);
    case 4: return _mm256_unpackhi_epi32(a, b);
    default: return _mm256_unpackhi_epi64(a, b);
  }
}

UK_INLINE vi8 load_segments(const void* const segments[]) { return _mm256_set_m128i(load_block(segments[1], 16), load_block(segments[0], 16)); }

// abs(-128) is 128 as an unsigned byte, and two products are at most 2 * 128 * 127, so nothing saturates.
UK_INLINE vi32 dot4_symmetric_s8(vi32 sum, vi32 a, vi32 b) {
  sum = add_pairs_s16(sum, _mm256_maddubs_epi16(_mm256_abs_epi8(a), _mm256_sign_epi8(b, a)));
  __asm__("" : "+x"(sum));  // As in dot2_u8_s8.
  return sum;
}
