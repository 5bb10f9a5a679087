// Partitions the outputs or channels of a pooling into ranges that fit a scratch buffer.
#ifndef UK_RANGES_H
#define UK_RANGES_H

#include <stdbool.h>
#include <stdint.h>

#include "window.h"

typedef struct {
  size_t start, count;
} index_range;

// Advances `range`, initially {0}, over `total` >= `min_count` indices. A last range of fewer than
// `min_count` starts earlier, and repeats some indices. Returns false after the last range.
static inline bool advance_range(index_range* range, size_t total, size_t min_count, size_t max_count) {
  const size_t end = range->start + range->count;
  if (end == total) return false;
  range->start = smaller(end, total - min_count);
  range->count = smaller(max_count, total - range->start);
  return true;
}

// The input positions that the windows of `outputs` cover, without padding.
static inline index_range get_input_range(const window_axis* axis, index_range outputs) {
  const ptrdiff_t last_start = get_window_start(axis, outputs.start + outputs.count - 1);
  const size_t start = clamp_to_input(axis, get_window_start(axis, outputs.start));
  return (index_range){start, clamp_to_input(axis, last_start + (ptrdiff_t) get_window_extent(axis)) - start};
}

#endif
