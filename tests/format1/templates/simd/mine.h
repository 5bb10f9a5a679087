#include "sse2.h"

UK_INLINE vf32 times_f32(vf32 a, vf32 b) { return _mm_mul_ps(b, a); }
