#include "avx2.h"

// With the intrinsic, gcc keeps each sum twice, in two vector types, and spills a full tile.
UK_INLINE vi32 dot4_u8_s8(vi32 sum, vi32 a, vi32 b) {
  __asm__("%{vex%} vpdpbusd {%2, %1, %0|%0, %1, %2}" : "+x"(sum) : "x"(a), "x"(b));
  return sum;
}

UK_INLINE vi32 dot4_portable_u8_s8(vi32 sum, vi32 a, vi32 b) { return dot4_u8_s8(sum, a, b); }
