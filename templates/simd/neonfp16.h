#include "neon.h"

UK_INLINE vf32 load_f16_f32(const uint16_t* p, size_t n) {
  const uint16x4_t halves = vget_low_u16(load_i16(p, n));
#if defined(__arm__) && !defined(__clang__)  // gcc declares the intrinsics only under -mfp16-format.
  vf32 v;
  __asm__("vcvt.f32.f16 %q0, %P1" : "=w"(v) : "w"(halves));
  return v;
#else
  return vcvt_f32_f16((float16x4_t) halves);
#endif
}

UK_INLINE void store_f32_f16(uint16_t* p, vf32 v, size_t n) {
  uint16x4_t halves;
#if defined(__arm__) && !defined(__clang__)
  __asm__("vcvt.f16.f32 %P0, %q1" : "=w"(halves) : "w"(v));
#else
  halves = (uint16x4_t) vcvt_f16_f32(v);
#endif
  store_i16(p, vcombine_u16(halves, vdup_n_u16(0)), n);
}
