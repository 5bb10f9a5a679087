// The integer operations of quantized kernels, over other primitives.

UK_INLINE vi8 low_nibbles_u8(vi8 v) { return bytes_i16(and_i16(pairs_i8(v), splat_i16(0x0F0F))); }
UK_INLINE vi8 high_nibbles_u8(vi8 v) { return low_nibbles_u8(bytes_i16(shr_u16(pairs_i8(v), 4))); }

// The sum with 1.5 * 2^23 has the rounded value in its low bits.
UK_INLINE vi32 round_to_integer_by_addition(vf32 v) { return sub_i32(bits_f32(add_f32(v, splat_f32(0x1.8p23f))), splat_i32(0x4B400000)); }
UK_INLINE vi32 round_f32_s32(vf32 v) { return round_to_integer_by_addition(v); }

UK_INLINE vi32 add_pairs_s16(vi32 sum, vi16 v) {
  return add_i32(sum, add_i32(shr_s32(shl_i32(as_i32(v), 16), 16), shr_s32(as_i32(v), 16)));
}

// dot2_s16, for products that fit 16 bits.
UK_INLINE vi32 add_short_products(vi32 sum, vi16 a, vi16 b) { return add_pairs_s16(sum, mul_add_i16(a, b, splat_i16(0))); }

// `even` and `odd` are the first operand's bytes, extended to 16 bits. `b` has signed bytes.
UK_INLINE vi32 add_byte_products(vi32 sum, vi16 even, vi16 odd, vi16 b) {
  return add_short_products(add_short_products(sum, even, shr_s16(shl_i16(b, 8), 8)), odd, shr_s16(b, 8));
}

UK_INLINE vi32 dot4_portable_s8(vi32 sum, vi32 a, vi32 b) {
  return add_byte_products(sum, shr_s16(shl_i16(as_i16(a), 8), 8), shr_s16(as_i16(a), 8), as_i16(b));
}

UK_INLINE vi32 dot4_portable_u8_s8(vi32 sum, vi32 a, vi32 b) {
  return add_byte_products(sum, and_i16(as_i16(a), splat_i16(0xFF)), shr_u16(as_i16(a), 8), as_i16(b));
}

UK_INLINE vi32 clamp_s32(vi32 v, int32_t low, int32_t high) { return min_s32(max_s32(v, splat_i32((uint32_t) low)), splat_i32((uint32_t) high)); }
UK_INLINE vi16 clamp_s16(vi16 v, int16_t low, int16_t high) { return min_s16(max_s16(v, splat_i16((uint16_t) low)), splat_i16((uint16_t) high)); }
