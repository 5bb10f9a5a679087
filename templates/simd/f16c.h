#include <immintrin.h>

#include "sse41.h"

UK_INLINE vf32 load_f16_f32(const uint16_t* p, size_t n) { return hide_conversion(_mm_cvtph_ps(load_i16(p, n))); }
UK_INLINE void store_f32_f16(uint16_t* p, vf32 v, size_t n) { store_i16(p, _mm_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT), n); }
