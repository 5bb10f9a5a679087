#include "function.h"

// void add_neon(size_t count [x0], const float* a [x1], const float* b [x2], float* sum [x3])
// count is a positive multiple of 4.
BEGIN_FUNCTION(add_neon)
1:
  ldr q0, [x1], #16
  ldr q1, [x2], #16
  fadd v0.4s, v0.4s, v1.4s
  str q0, [x3], #16
  subs x0, x0, #4
  b.ne 1b
  ret
END_FUNCTION(add_neon)
