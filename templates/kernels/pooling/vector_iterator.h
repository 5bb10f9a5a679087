// Iterates over the vectors of a block of pixels. The last vector of a pixel ends where the pixel does.
#ifndef UK_VECTOR_ITERATOR_H
#define UK_VECTOR_ITERATOR_H

#include <stddef.h>

#include "always_inline.h"

// In elements.
typedef struct {
  size_t source, destination;
} offset_pair;

typedef struct {
  size_t remaining_rows, remaining_pixels, channel;
  offset_pair pixel;
  size_t pixels_per_row, last_channel, lanes;
  offset_pair to_next_pixel, to_next_row;
} vector_iterator;

UK_ALWAYS_INLINE vector_iterator make_vector_iterator(
    size_t row_count, size_t pixel_count, size_t width, size_t lanes, offset_pair row_step, offset_pair pixel_step) {
  const offset_pair to_next_row = {row_step.source - (pixel_count - 1) * pixel_step.source,
                                   row_step.destination - (pixel_count - 1) * pixel_step.destination};
  return (vector_iterator){row_count, pixel_count, 0, {0, 0}, pixel_count, width - lanes, lanes, pixel_step, to_next_row};
}

// After the last vector, `remaining_rows` is 0 and each call returns that vector again.
UK_ALWAYS_INLINE offset_pair advance_iterator(vector_iterator* it) {
  size_t channel = it->channel;
  const offset_pair pixel = it->pixel;
  if (__builtin_expect(channel < it->last_channel, 1)) {
    it->channel += it->lanes;
  } else {
    channel = it->last_channel;
    if (it->remaining_pixels > 1) {
      it->remaining_pixels--, it->channel = 0;
      it->pixel = (offset_pair){pixel.source + it->to_next_pixel.source, pixel.destination + it->to_next_pixel.destination};
    } else if (it->remaining_rows > 1) {
      it->remaining_rows--, it->remaining_pixels = it->pixels_per_row, it->channel = 0;
      it->pixel = (offset_pair){pixel.source + it->to_next_row.source, pixel.destination + it->to_next_row.destination};
    } else {
      it->remaining_rows = 0;
    }
  }
  return (offset_pair){pixel.source + channel, pixel.destination + channel};
}

#endif
