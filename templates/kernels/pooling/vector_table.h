// Partitions one axis of a pooling into blocks, and lists the vectors of each block in a table.
#ifndef UK_VECTOR_TABLE_H
#define UK_VECTOR_TABLE_H

#include <stdbool.h>
#include <stdint.h>

#include "pooling/vector_iterator.h"
#include "window.h"

// Groups of vectors whose windows lose the same taps to padding.
typedef struct {
  size_t tap_count, divisor, group_count;
} group_run;

_Static_assert(sizeof(group_run) <= 24 && sizeof(offset_pair) <= 16, "the spec's scratch size assumes these sizes");

typedef struct {
  window_axis axis;
  size_t position, channel;  // Where the next block starts.
  group_run *runs, *runs_end;
  offset_pair* offsets;
} vector_table;

// `storage` holds alignment padding, `max_groups` runs, and the offsets of their vectors.
static inline vector_table make_vector_table(window_axis axis, void* storage, size_t max_groups) {
  group_run* runs = (group_run*) ((char*) storage + -(uintptr_t) storage % _Alignof(group_run));
  return (vector_table){axis, 0, 0, runs, runs, (offset_pair*) (runs + max_groups)};
}

// Lists the next block, of at most `max_groups` groups of `group_size` vectors. A group continues into
// the next pixel, and the last group of a run repeats its last vector. Returns false after the last block.
static inline bool list_next_block(vector_table* table, size_t channels, size_t lanes, size_t group_size, size_t max_groups) {
  const window_axis* axis = &table->axis;
  offset_pair* offsets = table->offsets;
  size_t position = table->position, channel = table->channel;
  for (table->runs_end = table->runs; max_groups != 0 && position < axis->output_count; table->runs_end++) {
    const window_run run = get_window_run(axis, position, SIZE_MAX);
    const size_t end = position + run.output_count, pixel_step = axis->stride * axis->input_pitch;
    // If pixels are contiguous in both input and output, a run is one wide pixel.
    const bool is_contiguous = pixel_step == channels && axis->output_pitch == channels;
    const size_t width = is_contiguous ? run.output_count * channels : channels;
    offset_pair pixel = {run.first_input * axis->input_pitch, position * axis->output_pitch};
    size_t count = 0;
    for (; count < max_groups * group_size && position < end; count++) {
      const size_t offset = smaller(channel, width - lanes);
      offsets[count] = (offset_pair){pixel.source + offset, pixel.destination + offset};
      if ((channel += lanes) < width) continue;
      channel = 0, position = is_contiguous ? end : position + 1;
      pixel = (offset_pair){pixel.source + pixel_step, pixel.destination + axis->output_pitch};
    }
    for (; count % group_size != 0; count++) offsets[count] = offsets[count - 1];
    *table->runs_end = (group_run){run.tap_count, run.divisor, count / group_size};
    offsets += count, max_groups -= count / group_size;
  }
  table->position = position, table->channel = channel;
  return table->runs_end != table->runs;
}

#endif
