#include <stdio.h>
#include <stdlib.h>

#include "packed.h"

enum { COLUMNS = 3, BLOCK_COUNT = 1 };

int main(void) {
  // The scales are the f16 bits of 1, 2 and 0.5. Nibbles of 0 are weights of -8.
  const packed_block_q4_0 blocks[COLUMNS * BLOCK_COUNT] = {{0x3C00, {0x09}}, {0x4000, {0x0A}}, {0x3800, {0x00}}};
  const float input[32 * BLOCK_COUNT] = {3};
  float output[COLUMNS];

  const packed_f32_gemv_choice choice = packed_f32_gemv_choose(packed_usable_isas(), COLUMNS, BLOCK_COUNT);
  const size_t panel = choice.column_tile, padded_columns = (COLUMNS + panel - 1) / panel * panel;
  uint32_t* weights = malloc(5 * padded_columns * BLOCK_COUNT * sizeof(uint32_t));
  if (weights == NULL || !packed_f32_gemv_pack(COLUMNS, BLOCK_COUNT, blocks, panel, weights)) return 1;

  choice.kernel(COLUMNS, BLOCK_COUNT, input, weights, output);
  printf("%g %g %g\n", output[0], output[1], output[2]);
  free(weights);
  return 0;
}
