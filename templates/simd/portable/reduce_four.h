// Four reductions at once, for vectors of 16-byte segments. Zips bring the lanes to combine together.

UK_INLINE vf32 zip_float_segments(vf32 a, vf32 b, size_t element_bytes, bool is_second) {
  const vi8 x = (vi8) a, y = (vi8) b;
  return (vf32) (is_second ? zip_segments_second(x, y, element_bytes) : zip_segments_first(x, y, element_bytes));
}

#define UK_COMBINE_FOUR(p, a, b, c, d, combine)                                                  \
  a = combine(zip_float_segments(a, b, 4, false), zip_float_segments(a, b, 4, true));            \
  c = combine(zip_float_segments(c, d, 4, false), zip_float_segments(c, d, 4, true));            \
  a = combine(zip_float_segments(a, c, 8, false), zip_float_segments(a, c, 8, true));            \
  if (LANES_32 > 8) a = combine(a, shift_floats_down(a, 8));                                     \
  if (LANES_32 > 4) a = combine(a, shift_floats_down(a, 4));                                     \
  store_f32(p, a, 4)

UK_INLINE void reduce_four_add_f32(float* p, vf32 a, vf32 b, vf32 c, vf32 d) { UK_COMBINE_FOUR(p, a, b, c, d, add_f32); }
UK_INLINE void reduce_four_max_f32(float* p, vf32 a, vf32 b, vf32 c, vf32 d) { UK_COMBINE_FOUR(p, a, b, c, d, max_f32); }
UK_INLINE void reduce_four_min_f32(float* p, vf32 a, vf32 b, vf32 c, vf32 d) { UK_COMBINE_FOUR(p, a, b, c, d, min_f32); }
