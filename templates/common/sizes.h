#ifndef UK_SIZES_H
#define UK_SIZES_H

#include <stddef.h>

#include "always_inline.h"

UK_ALWAYS_INLINE size_t smaller(size_t a, size_t b) { return a < b ? a : b; }
UK_ALWAYS_INLINE size_t larger(size_t a, size_t b) { return a > b ? a : b; }
UK_ALWAYS_INLINE size_t divide_up(size_t a, size_t b) { return a / b + (a % b != 0); }
UK_ALWAYS_INLINE size_t round_up(size_t a, size_t b) { return divide_up(a, b) * b; }

#endif
