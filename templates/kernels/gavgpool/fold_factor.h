// The fold factor is how many contiguous rows are summed as one wide row. It is a power of two.
#ifndef UK_FOLD_FACTOR_H
#define UK_FOLD_FACTOR_H

#include <stdbool.h>

#include "sizes.h"

// Aims for `target_width` elements and a whole number of vectors. Adding up the folded sums costs one
// more pass, so a width over 256 elements needs at least 64 wide rows.
static inline size_t get_block_fold_factor(size_t rows, size_t channels, size_t lanes, size_t row_tile, size_t target_width, size_t max_width) {
  size_t factor = 1;
  while (2 * factor * channels <= max_width && 2 * row_tile * factor <= rows) {
    const bool is_beneficial = factor * channels < target_width || factor * channels % lanes != 0;
    if (factor * channels >= 256 && !(is_beneficial && 128 * factor <= rows)) break;
    factor *= 2;
  }
  return factor;
}

// Registers hold the sums of `max_width` elements.
static inline size_t get_register_fold_factor(size_t rows, size_t channels, size_t max_width) {
  size_t factor = 1;
  while (2 * factor * channels <= max_width && 16 * factor <= rows) factor *= 2;
  return factor;
}

#endif
