// The quantized layer through the C API. All sums are small multiples of 1/4, so every ISA must give them exactly.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ukgen.h"

#define CHECK(condition) ((condition) ? (void) 0 : (printf("FAILED at line %d: %s\n", __LINE__, #condition), exit(1)))

enum { MAX_BATCH = 11, OUTPUTS = 75, INPUTS = 72, BLOCKS = 3 };

static int8_t values[OUTPUTS][INPUTS];
static float scales[OUTPUTS][BLOCKS], input[MAX_BATCH][INPUTS];

static uk_status create_layer(uk_block_format block_format, size_t block_count, uk_operator** layer) {
  const uk_format format = uk_default_format(UK_F32);
  return uk_create_quantized_linear(&format, UK_ACTIVATION_NONE, block_format, OUTPUTS, INPUTS, block_count, values, scales, NULL, layer);
}

static void check_products(uk_operator* layer, size_t batch) {
  uk_reshaped reshaped;
  CHECK(uk_reshape_quantized_linear(layer, batch, INPUTS, OUTPUTS, 0, 1, &reshaped) == uk_status_success);
  void* workspace = aligned_alloc(reshaped.workspace_alignment, reshaped.workspace_bytes);
  float* output = malloc(batch * OUTPUTS * sizeof(float));
  CHECK(uk_run_with(layer, input, output, workspace, NULL) == uk_status_success);
  for (size_t i = 0; i < batch * OUTPUTS; i++) {
    const size_t row = i / OUTPUTS, n = i % OUTPUTS;
    double expected = 0;
    for (size_t k = 0; k < INPUTS; k++) expected += (double) input[row][k] * values[n][k] * scales[n][k / 32];
    CHECK(output[i] == expected);
  }
  puts(uk_kernel_name(layer));
  free(output), free(workspace);
}

// A scale of 65536 is no f16, so it selects the layout with float scales.
static void check_layer(uk_block_format block_format, int limit, bool has_float_scales) {
  for (size_t n = 0; n < OUTPUTS; n++) {
    for (size_t k = 0; k < INPUTS; k++) values[n][k] = (int8_t) (rand() % (2 * limit) - limit);
    for (size_t b = 0; b < BLOCKS; b++) scales[n][b] = has_float_scales && n == 70 ? 65536 : (float) (rand() % 9 - 4) / 4;
  }
  uk_operator* layer;
  CHECK(create_layer(block_format, BLOCKS, &layer) == uk_status_success);
  for (size_t batch = 1; batch <= MAX_BATCH; batch++) check_products(layer, batch);

  uk_reshaped small, large;
  CHECK(uk_reshape_quantized_linear(layer, 128, INPUTS, OUTPUTS, 0, 1, &small) == uk_status_success);
  CHECK(uk_reshape_quantized_linear(layer, 1000001, INPUTS, OUTPUTS, 0, 1, &large) == uk_status_success);
  CHECK(large.workspace_bytes < 2 * small.workspace_bytes);

  char* copy = malloc(sizeof(values) + sizeof(scales));
  CHECK(uk_copy_weights(layer, copy) == uk_status_success);
  CHECK(memcmp(copy, values, sizeof(values)) == 0 && memcmp(copy + sizeof(values), scales, sizeof(scales)) == 0);
  free(copy);
  uk_delete(layer);
}

int main(void) {
  for (size_t row = 0; row < MAX_BATCH; row++) {
    for (size_t k = 0; k < INPUTS; k++) input[row][k] = k % 32 == 3 ? -127 : (float) (rand() % 255 - 127);
  }
  for (int has_float_scales = 0; has_float_scales < 2; has_float_scales++) {
    check_layer(UK_QB4, 8, has_float_scales);
    check_layer(UK_QB8, 128, has_float_scales);
  }
  uk_operator* layer = NULL;
  CHECK(create_layer(UK_QB4, BLOCKS, &layer) == uk_status_invalid_parameter);
  CHECK(create_layer(UK_QB8, BLOCKS - 1, &layer) == uk_status_invalid_parameter);
  scales[OUTPUTS - 1][BLOCKS - 1] = __builtin_inff();
  CHECK(create_layer(UK_QB8, BLOCKS, &layer) == uk_status_invalid_parameter);
  CHECK(layer == NULL);
  return 0;
}
