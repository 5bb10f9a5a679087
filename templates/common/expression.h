// The operations of spec expressions that C lacks or defines differently. None of them traps: where
// an expression has no value, they set `*undefined`. They need no C library.
#ifndef UK_EXPRESSION_H
#define UK_EXPRESSION_H

#include <stdbool.h>
#include <stdint.h>

// For functions that only extreme arguments reach. Optimizing them for speed doubles the time to compile
// dispatch. With gcc they are half as large at -Os as at -O0.
#if defined(__clang__)
#define UK_UNOPTIMIZED __attribute__((cold, noinline, optnone))
#else
#define UK_UNOPTIMIZED __attribute__((cold, noinline, optimize("Os")))
#endif

static inline void uk_set_flag_if(bool condition, bool* flag) { *flag = *flag || condition; }

static inline int64_t uk_check_divisor(int64_t divisor, bool* undefined) {
  uk_set_flag_if(divisor == 0, undefined);
  return divisor == 0 ? 1 : divisor;
}

static inline int64_t uk_floor_divide(int64_t a, int64_t b) { return a / b - (a % b != 0 && (a < 0) != (b < 0)); }

// The result has the sign of `b`.
static inline int64_t uk_modulo(int64_t a, int64_t b) { return a % b + (a % b != 0 && (a < 0) != (b < 0) ? b : 0); }

// A 128-bit two's complement integer, since 32-bit targets have no __int128.
typedef struct {
  uint64_t high, low;
} uk_wide;

static inline uk_wide uk_wide_from_uint64(uint64_t a) { return (uk_wide) {0, a}; }
static inline uk_wide uk_wide_from_int64(int64_t a) { return (uk_wide) {a < 0 ? UINT64_MAX : 0, (uint64_t) a}; }
static inline bool uk_wide_is_negative(uk_wide a) { return a.high >> 63; }
static inline bool uk_wide_is_zero(uk_wide a) { return (a.high | a.low) == 0; }

static inline uk_wide uk_wide_add(uk_wide a, uk_wide b) {
  return (uk_wide) {a.high + b.high + (a.low + b.low < a.low), a.low + b.low};
}

static inline uk_wide uk_wide_subtract(uk_wide a, uk_wide b) {
  return (uk_wide) {a.high - b.high - (a.low < b.low), a.low - b.low};
}

static inline uk_wide uk_wide_negate_if(bool condition, uk_wide a) {
  return condition ? uk_wide_subtract(uk_wide_from_uint64(0), a) : a;
}

static inline uk_wide uk_wide_abs(uk_wide a) { return uk_wide_negate_if(uk_wide_is_negative(a), a); }

// The sign of a - b.
static inline int uk_wide_compare(uk_wide a, uk_wide b) {
  const uk_wide difference = uk_wide_subtract(a, b);
  return uk_wide_is_negative(difference) ? -1 : !uk_wide_is_zero(difference);
}

// A product whose magnitude exceeds 64 bits is undefined, and gives 0.
static inline uk_wide uk_wide_multiply(uk_wide a, uk_wide b, bool* undefined) {
  const uk_wide x = uk_wide_abs(a), y = uk_wide_abs(b);
  // In 32-bit halves, because __builtin_mul_overflow needs a compiler runtime on WebAssembly.
  const uint64_t x_bottom = (uint32_t) x.low, x_top = x.low >> 32, y_bottom = (uint32_t) y.low, y_top = y.low >> 32;
  const uint64_t upper_half = x_top * y_bottom + x_bottom * y_top + (x_bottom * y_bottom >> 32);
  uint64_t product = x.low * y.low;
  if (x.high != 0 || y.high != 0 || (x_top != 0 && y_top != 0) || upper_half >> 32 != 0) {
    uk_set_flag_if(!uk_wide_is_zero(x) && !uk_wide_is_zero(y), undefined);
    product = 0;
  }
  return uk_wide_negate_if(uk_wide_is_negative(a) != uk_wide_is_negative(b), uk_wide_from_uint64(product));
}

static inline uk_wide uk_wide_check_divisor(uk_wide divisor, bool* undefined) {
  uk_set_flag_if(uk_wide_is_zero(divisor), undefined);
  return uk_wide_is_zero(divisor) ? uk_wide_from_uint64(1) : divisor;
}

// Floor division by binary long division. The quotient's bits replace the dividend's from the right.
static inline uk_wide uk_wide_divide(uk_wide a, uk_wide b, uk_wide* remainder) {
  const uk_wide divisor = uk_wide_abs(b);
  uk_wide quotient = uk_wide_abs(a), rest = {0, 0};
  for (int bit = 0; bit < 128; bit++) {
    rest = uk_wide_add(rest, rest);
    rest.low |= quotient.high >> 63;
    quotient = uk_wide_add(quotient, quotient);
    if (uk_wide_compare(rest, divisor) >= 0) rest = uk_wide_subtract(rest, divisor), quotient.low |= 1;
  }
  const bool is_negative = uk_wide_is_negative(a) != uk_wide_is_negative(b);
  if (is_negative && !uk_wide_is_zero(rest)) {
    quotient = uk_wide_add(quotient, uk_wide_from_uint64(1));
    rest = uk_wide_subtract(divisor, rest);
  }
  *remainder = uk_wide_negate_if(uk_wide_is_negative(b), rest);
  return uk_wide_negate_if(is_negative, quotient);
}

static inline uk_wide uk_wide_floor_divide(uk_wide a, uk_wide b) {
  uk_wide remainder;
  return uk_wide_divide(a, b, &remainder);
}

static inline uk_wide uk_wide_modulo(uk_wide a, uk_wide b) {
  uk_wide remainder;
  uk_wide_divide(a, b, &remainder);
  return remainder;
}

static inline double uk_wide_to_double(uk_wide a) {
  uk_wide x = uk_wide_abs(a);
  double scale = uk_wide_is_negative(a) ? -1 : 1;
  // Bit 0 accumulates the bits that are shifted out, so that the conversion rounds only once.
  for (; x.high != 0; scale *= 2) x = (uk_wide) {x.high >> 1, x.high << 63 | x.low >> 1 | (x.low & 1)};
  return scale * (double) x.low;
}

// A value with the sign of the exact a - b, or NaN if `b` is NaN.
static inline double uk_wide_compare_double(uk_wide a, double b) {
  const double rounded = uk_wide_to_double(a), magnitude = __builtin_fabs(b);
  if (rounded != b) return rounded - b;
  const uint64_t high = (uint64_t) (magnitude * 0x1p-64), low = (uint64_t) (magnitude - (double) high * 0x1p64);
  return uk_wide_compare(a, uk_wide_negate_if(b < 0, (uk_wide) {high, low}));
}

static inline double uk_double_check_divisor(double divisor, bool* undefined) {
  uk_set_flag_if(divisor == 0, undefined);
  return divisor == 0 ? 1 : divisor;
}

// fmod(a, b). Each subtraction is exact, because its operands are within a factor of two.
static inline double uk_double_remainder(double a, double b) {
  double rest = __builtin_fabs(a), step = __builtin_fabs(b);
  if (!(rest < __builtin_inf()) || b != b) return __builtin_nan("");
  while (step * 2 <= rest) step *= 2;
  for (; rest >= __builtin_fabs(b); step /= 2) {
    if (rest >= step) rest -= step;
  }
  return a < 0 ? -rest : rest;
}

static inline double uk_double_modulo(double a, double b) {
  const double rest = uk_double_remainder(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

static inline double uk_double_floor_divide(double a, double b) {
  const double rest = uk_double_remainder(a, b);
  const double quotient = (a - rest) / b - (rest != 0 && (rest < 0) != (b < 0));
  if (!(__builtin_fabs(quotient) < 0x1p52)) return quotient;
  // Rounding errors may leave the quotient next to an integer.
  const double fraction = uk_double_modulo(quotient, 1);
  return quotient - fraction + (fraction > 0.5);
}

// Rounds to the nearest value of a narrower format, ties to even. A finite `a` must not overflow it.
static inline double uk_round_to_format(double a, int significand_bits, double min_subnormal, double max, bool* undefined) {
  const double magnitude = __builtin_fabs(a);
  if (!(magnitude < __builtin_inf())) return a;
  double ulp = min_subnormal;
  while (magnitude >= ulp * (1 << significand_bits) && ulp < max) ulp *= 2;
  const double rounded = (magnitude + ulp * 0x1p52) - ulp * 0x1p52;
  uk_set_flag_if(rounded > max, undefined);
  return a < 0 ? -rounded : rounded;
}

static inline double uk_decode_f16(uint16_t bits) {
  const int exponent = bits >> 10 & 31, fraction = bits & 1023;
  const double magnitude = exponent == 31  ? (fraction != 0 ? __builtin_nan("") : __builtin_inf())
                           : exponent == 0 ? fraction * 0x1p-24
                                           : (1024 + fraction) * 0x1p-25 * (1 << exponent);
  return bits >> 15 ? -magnitude : magnitude;
}

#endif
