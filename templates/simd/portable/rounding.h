// Rounding to whole numbers, for ISAs that have no instruction for it.

// Floats from 2^23 on are whole, so adding 2^23 rounds a smaller magnitude.
UK_INLINE vf32 round_by_addition(vf32 v) {
  const vf32 magnitude = abs_f32(v), offset = splat_f32(0x1p23f);
  return select_f32(less_f32(magnitude, offset), merge_sign_bit(sub_f32(add_f32(magnitude, offset), offset), v), v);
}

UK_INLINE vf32 floor_by_addition(vf32 v) {
  const vf32 nearest = round_by_addition(v);
  return sub_f32(nearest, select_f32(less_f32(v, nearest), splat_f32(1), splat_f32(0)));
}

UK_INLINE vf32 ceil_by_addition(vf32 v) { return negate_f32(floor_by_addition(negate_f32(v))); }
UK_INLINE vf32 trunc_by_addition(vf32 v) { return merge_sign_bit(floor_by_addition(abs_f32(v)), v); }

UK_INLINE vf32 round_f32(vf32 v) { return round_by_addition(v); }
UK_INLINE vf32 floor_f32(vf32 v) { return floor_by_addition(v); }
UK_INLINE vf32 ceil_f32(vf32 v) { return ceil_by_addition(v); }
UK_INLINE vf32 trunc_f32(vf32 v) { return trunc_by_addition(v); }
