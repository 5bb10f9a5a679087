// Pools an image through the operator life cycle.
//
//   ukgen export --single-file vendor avgpool
//   cc -O2 -Ivendor examples/pool.c vendor/ukgen.c -pthread -o pool
#include <stdio.h>
#include <stdlib.h>

#include "ukgen.h"

enum { SIZE = 4, CHANNELS = 16 };

static void check(uk_status status) {
  if (status == uk_status_success) return;
  fprintf(stderr, "ukgen: %s\n", uk_status_name(status));
  exit(1);
}

int main(void) {
  float input[SIZE * SIZE * CHANNELS];
  for (int i = 0; i < SIZE * SIZE * CHANNELS; i++) input[i] = (float) (i / CHANNELS);

  const uk_format format = uk_default_format(UK_F32);
  const uk_window window = uk_default_window(2, 2);
  uk_operator* pool;
  check(uk_create_average_pool2d(&format, &window, &pool));

  uk_reshaped shape;
  check(uk_reshape_pool2d(pool, 1, SIZE, SIZE, CHANNELS, CHANNELS, CHANNELS, 1, &shape));
  const size_t pixels = shape.output_height * shape.output_width;
  float* output = malloc(pixels * CHANNELS * sizeof(float));
  void* workspace = aligned_alloc(shape.workspace_alignment, shape.workspace_bytes);

  check(uk_setup(pool, input, output, workspace));
  check(uk_run(pool, NULL));
  for (size_t pixel = 0; pixel < pixels; pixel++) printf("%g ", output[pixel * CHANNELS]);
  printf("by %s\n", uk_kernel_name(pool));

  uk_delete(pool);
  free(workspace);
  free(output);
  return 0;
}
