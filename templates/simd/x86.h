// What every x86 ISA shares, starting with the 128-bit block of its partial loads and stores.

typedef __m128i v128;

UK_INLINE v128 block_of(uint64_t low, uint64_t high) { return _mm_set_epi64x((int64_t) high, (int64_t) low); }
UK_INLINE uint64_t low_word(v128 v) { return (uint64_t) _mm_cvtsi128_si64(v); }
UK_INLINE uint64_t high_word(v128 v) { return low_word(_mm_unpackhi_epi64(v, v)); }
UK_INLINE void stream_fence(void) { _mm_sfence(); }
UK_INLINE vf32 negate_f32(vf32 v) { return -v; }

UK_INLINE vi32 add_pairs_s16(vi32 sum, vi16 v) { return dot2_s16(sum, v, splat_i16(1)); }
UK_INLINE vi32 add_short_products(vi32 sum, vi16 a, vi16 b) { return dot2_s16(sum, a, b); }
UK_INLINE vi8 low_nibbles_u8(vi8 v) { return and_i16(v, splat_i16(0x0F0F)); }
UK_INLINE vi8 high_nibbles_u8(vi8 v) { return low_nibbles_u8(shr_u16(v, 4)); }

// clang would compare halves without converting them, one lane at a time.
UK_INLINE vf32 hide_conversion(vf32 converted) {
#if defined(__clang__)
  __asm__("" : "+v"(converted));
#endif
  return converted;
}
