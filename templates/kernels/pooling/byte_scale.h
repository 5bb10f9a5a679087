// Computes the constants that turn a 16-bit sum of unsigned bytes into an average.
#ifndef UK_BYTE_SCALE_H
#define UK_BYTE_SCALE_H

#include "quantization.h"

// With equal input and output quantization, most divisors have an integer method that gives the same
// bits as the float formula. An odd divisor has no ties, and so needs fewer instructions.
typedef enum { DIVIDE_FLOAT, DIVIDE_ODD, DIVIDE_EVEN } division_method;

typedef struct {
  division_method method;
  int shift;
  uint16_t addend;  // The zero points of the counted padding, plus the rounding term.
  uint16_t reciprocal;
} byte_divider;

typedef struct {
  byte_divider divider;
  float bias, multiplier;  // For DIVIDE_FLOAT.
} byte_scale;

// Adding `sum_offset` to a sum gives that of `divisor` unsigned bytes.
UK_ALWAYS_INLINE byte_divider make_byte_divider(uint32_t sum_offset, uint32_t divisor, bool rescales) {
  if (!rescales && divisor > 1) {
    // The reciprocal may be rounded up if that adds less than 1 / divisor to the largest quotient.
    const int shift = divisor <= 16 ? 0 : 31 - __builtin_clz(divisor - 1);
    const uint32_t one = 65536u << shift, reciprocal = (one - 1) / divisor + 1;
    if (256 * divisor * (reciprocal * divisor - one) < one) {
      if (divisor % 2 != 0) return (byte_divider){DIVIDE_ODD, shift, (uint16_t) (sum_offset + divisor / 2), (uint16_t) reciprocal};
      // The float formula's product is exact at each tie only if its multiplier is within 2^-25.
      if (__builtin_fabs((double) compute_quantized_multiplier(1, 1, divisor) * divisor - 1) <= 0x1p-25) {
        return (byte_divider){DIVIDE_EVEN, shift, (uint16_t) (sum_offset + divisor / 2 - 1), (uint16_t) reciprocal};
      }
    }
  }
  return (byte_divider){DIVIDE_FLOAT, 0, (uint16_t) sum_offset, 0};
}

// `zero_point` is the input's, as an unsigned byte. Adding `tap_offset` makes a summed tap unsigned.
UK_ALWAYS_INLINE byte_scale compute_byte_scale(
    int32_t tap_count, int32_t divisor, int32_t zero_point, int32_t tap_offset, bool rescales, float input_scale,
    float output_scale) {
  const uint32_t sum_offset = (uint32_t) ((divisor - tap_count) * zero_point + tap_offset * tap_count);
  const byte_divider divider = make_byte_divider(sum_offset, (uint32_t) divisor, rescales);
  const float multiplier = divider.method == DIVIDE_FLOAT ? compute_quantized_multiplier(input_scale, output_scale, divisor) : 0;
  return (byte_scale){divider, (float) (divisor * zero_point), multiplier};
}

#endif
