// Reductions for fixed-length vectors. Each step combines the two halves of what remains.

UK_INLINE vi32 lane_index_i32(void) {
  static const uint32_t index[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return load_i32(index, LANES_32);
}

// The first `count` lanes are those from `count` on, and the others are unspecified. `count` is a power of 2.
UK_INLINE vi32 shift_lanes_down(vi32 v, size_t count) {
  uint32_t lanes[2 * LANES_32] = {0};
  store_i32(lanes, v, LANES_32);
  return load_i32(lanes + count, LANES_32);
}

UK_INLINE int32_t get_first_lane_s32(vi32 v) {
  int32_t lane;
  store_i32(&lane, v, 1);
  return lane;
}

UK_INLINE float get_first_lane_f32(vf32 v) {
  float lane[LANES_32];
  store_f32(lane, v, LANES_32);
  return lane[0];
}

UK_INLINE vf32 shift_floats_down(vf32 v, size_t count) { return from_bits_f32(shift_lanes_down(bits_f32(v), count)); }

#define UK_COMBINE_HALVES(v, combine, shift)             \
  if (LANES_32 > 8) v = combine(v, shift(v, 8));         \
  if (LANES_32 > 4) v = combine(v, shift(v, 4));         \
  if (LANES_32 > 2) v = combine(v, shift(v, 2));         \
  if (LANES_32 > 1) v = combine(v, shift(v, 1))

UK_INLINE float reduce_add_f32(vf32 v) { UK_COMBINE_HALVES(v, add_f32, shift_floats_down); return get_first_lane_f32(v); }
UK_INLINE float reduce_min_f32(vf32 v) { UK_COMBINE_HALVES(v, min_f32, shift_floats_down); return get_first_lane_f32(v); }
UK_INLINE float reduce_max_f32(vf32 v) { UK_COMBINE_HALVES(v, max_f32, shift_floats_down); return get_first_lane_f32(v); }
UK_INLINE int32_t reduce_add_i32(vi32 v) { UK_COMBINE_HALVES(v, add_i32, shift_lanes_down); return get_first_lane_s32(v); }
UK_INLINE int32_t reduce_min_s32(vi32 v) { UK_COMBINE_HALVES(v, min_s32, shift_lanes_down); return get_first_lane_s32(v); }
UK_INLINE int32_t reduce_max_s32(vi32 v) { UK_COMBINE_HALVES(v, max_s32, shift_lanes_down); return get_first_lane_s32(v); }
