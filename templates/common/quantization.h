#ifndef UK_QUANTIZATION_H
#define UK_QUANTIZATION_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "always_inline.h"

// 1.5 * 2^23. Adding it rounds a small float to a whole number, which is left in the low bits.
#define ROUNDING_OFFSET 12582912.0f
#define ROUNDING_OFFSET_BITS 0x4B400000

// The multiplier of a quantized sum. From 512 on, every nonzero sum saturates, and that limit keeps
// the multiplier finite.
UK_ALWAYS_INLINE float compute_quantized_multiplier(double input_scale, double output_scale, double count) {
  const double multiplier = input_scale / (output_scale * count);
  return multiplier < 512 ? (float) multiplier : 512;
}

#endif
