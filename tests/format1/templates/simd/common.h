UK_INLINE vf32 times_f32(vf32 a, vf32 b) { return mul_f32(a, b); }
