// Runs pooling, linear and conversion operators on the best kernels and on the plain C ones, compares
// them, and prints what dispatch chose. Several threads also compete for one pool.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ukgen.h"

static int failure_count;
#define CHECK(condition) ((condition) ? (void) 0 : (puts("FAILED " #condition), (void) __atomic_add_fetch(&failure_count, 1, __ATOMIC_RELAXED)))
#define OK(call) CHECK((call) == uk_status_success)

static size_t get_element_bytes(uk_datatype type) { return type == UK_F32 ? 4 : type >= UK_QU8 ? 1 : 2; }

static void* make_sample(uk_datatype type, size_t count) {
  char* data = calloc(count, get_element_bytes(type));
  for (uint32_t i = 0, state = 1; i < count; i++) {
    const uint32_t random = (state = state * 1664525 + 1013904223) >> 16;
    if (type == UK_F32) ((float*) data)[i] = (float) (random % 64) / 16 - 1;
    if (get_element_bytes(type) == 2) ((uint16_t*) data)[i] = (uint16_t) (0x3800 + random % 0x800);
    if (get_element_bytes(type) == 1) data[i] = (char) random;
  }
  return data;
}

typedef struct {
  char operation;  // average, max, global, linear, convert from or to f32, tanh
  uk_datatype type;
  size_t window, stride, side, channels;
} job;

static uk_datatype get_result_type(job j) { return j.operation == 'f' ? UK_F32 : j.type; }

static void* run_job(job j, const uk_parallel* parallel, bool prints_kernel, size_t* count) {
  const size_t pixels = j.side * j.side, c = j.channels, threads = parallel ? 4 : 1;
  uk_format format = uk_default_format(j.type);
  format.input.zero_point = 3, format.output.scale = j.operation == 'l' ? 900 : 1, format.output.zero_point = 3;
  uk_window window = uk_default_window(j.window, j.window);
  window.stride_height = window.stride_width = j.stride, window.same_padding = true;
  void *input = make_sample(j.operation == 'c' ? UK_F32 : j.type, pixels * c), *weights = make_sample(j.type, c * c);
  uk_operator* op = NULL;
  uk_reshaped shape = {0};
  *count = pixels * c;
  if (j.operation == 'a' || j.operation == 'm') {
    OK((j.operation == 'a' ? uk_create_average_pool2d : uk_create_max_pool2d)(&format, &window, &op));
    OK(uk_reshape_pool2d(op, 1, j.side, j.side, c, c, c, threads, &shape));
    *count = shape.output_height * shape.output_width * c;
  } else if (j.operation == 'g') {
    OK(uk_create_global_average_pool(&format, &op));
    OK(uk_reshape_global_pool(op, 1, pixels, *count = c, c, c, threads, &shape));
  } else if (j.operation == 'l') {
    OK(uk_create_linear(&format, c, c, weights, NULL, NULL, &op));
    OK(uk_reshape_linear(op, pixels, c, c, threads, &shape));
  } else {
    OK(j.operation == 't' ? uk_create_unary(UK_TANH, &op)
                          : uk_create_convert(j.operation == 'c' ? UK_F32 : j.type, get_result_type(j), &format.input, &op));
    OK(uk_reshape_elementwise(op, *count, threads, &shape));
  }
  void* output = calloc(*count, get_element_bytes(get_result_type(j)));
  void* workspace = shape.workspace_bytes ? aligned_alloc(shape.workspace_alignment, shape.workspace_bytes) : NULL;
  OK(uk_setup(op, input, output, workspace));
  OK(uk_run(op, parallel));
  if (prints_kernel) puts(uk_kernel_name(op));
  uk_delete(op), free(workspace), free(input), free(weights);
  return output;
}

static void compare_with_scalar(job j, const uk_parallel* parallel) {
  size_t count, mismatch_count = 0;
  uk_cap_isa("scalar");
  void* expected = run_job(j, NULL, false, &count);
  uk_cap_isa(NULL);
  void* actual = run_job(j, parallel, true, &count);
  for (size_t i = 0; i < count; i++) {
    const size_t size = get_element_bytes(get_result_type(j));
    if (size == 4) mismatch_count += !(__builtin_fabsf(((float*) actual)[i] - ((float*) expected)[i]) < 1e-5f);
    if (size == 2) mismatch_count += abs(((uint16_t*) actual)[i] - ((uint16_t*) expected)[i]) > 1;
    if (size == 1) mismatch_count += ((char*) actual)[i] != ((char*) expected)[i];
  }
  CHECK(mismatch_count == 0);
  free(expected), free(actual);
}

static void compare_all_jobs(const uk_parallel* parallel) {
  for (uk_datatype type = UK_F32; type <= UK_QS8; type++) {
    const job jobs[] = {
        {'a', type, 3, 1, 9 * SCALE, 70}, {'a', type, 2, 2, 20 * SCALE, 3}, {'a', type, 7, 1, 9 * SCALE, 33},
        {'a', type, 130, 60, 131, 2},     {'m', type, 3, 2, 9 * SCALE, 70}, {'m', type, 5, 1, 9 * SCALE, 5},
        {'g', type, 0, 0, 7 * SCALE, 90}, {'g', type, 0, 0, 80 * SCALE, 3},
    };
    for (size_t i = 0; type != UK_BF16 && i < sizeof(jobs) / sizeof(jobs[0]); i++) compare_with_scalar(jobs[i], parallel);
    for (size_t side = 1; (type == UK_F32 || type == UK_QS8) && side < 4; side++) compare_with_scalar((job){'l', type, 0, 0, side * SCALE, 77}, parallel);
    compare_with_scalar((job){type == UK_F32 ? 't' : 'c', type, 0, 0, 9 * SCALE, 55}, parallel);
    if (type != UK_F32) compare_with_scalar((job){'f', type, 0, 0, 9 * SCALE, 55}, parallel);
  }
}

static void* share_pool(void* pool) {
  for (int i = 0; i < 8; i++) {
    size_t count;
    const job j = {'a', UK_F32, 3, 1, 40, 64};
    void *serial = run_job(j, NULL, false, &count), *threaded = run_job(j, pool, false, &count);
    CHECK(memcmp(serial, threaded, 4 * count) == 0);
    free(serial), free(threaded);
  }
  return NULL;
}

int main(void) {
  uk_parallel* pool;
  OK(uk_create_thread_pool(4, &pool));
  // Several threads make the first choices at once, and compete for one pool.
  pthread_t callers[3];
  for (int i = 0; i < 3; i++) pthread_create(&callers[i], NULL, share_pool, pool);
  for (int i = 0; i < 3; i++) pthread_join(callers[i], NULL);
  compare_all_jobs(pool);
  uk_delete_thread_pool(pool);
  return failure_count != 0;
}
