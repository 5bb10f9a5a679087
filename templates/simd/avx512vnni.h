#include "avx512.h"

UK_INLINE vi32 dot4_u8_s8(vi32 sum, vi32 a, vi32 b) { return _mm512_dpbusd_epi32(sum, a, b); }
