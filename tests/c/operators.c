// Calls every built-in operator on inputs with known results, and prints the kernels that dispatch
// chose. It needs only ISO C's stdio, stdlib and string functions, so that every platform can run it.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ukgen.h"

#define CHECK(condition) ((condition) ? (void) 0 : (printf("FAILED at line %d: %s\n", __LINE__, #condition), exit(1)))
#define CHECK_SUCCESS(call) CHECK((call) == uk_status_success)
#define CHECK_REFUSED(call) CHECK((call) == uk_status_invalid_parameter)
#define LAYOUT(...) make_layout(sizeof((size_t[]){__VA_ARGS__}) / sizeof(size_t), (size_t[]){__VA_ARGS__})
#define RUN(...) run_and_delete((void*[]){__VA_ARGS__})
#define FLOATS(...) ((float[]){__VA_ARGS__})
#define FOR(index, count) for (int index = 0; index < (count); index++)

enum { THREAD_COUNT = 3, MAX_COUNT = 1 << 16 };

static uk_parallel* pool;
static uk_operator* op;
static uk_reshaped reshaped;
static uk_format f32_format;
// Small integers, so that sums of products are exact in any order.
static float x[MAX_COUNT], w[MAX_COUNT], y[MAX_COUNT];
static int8_t x_bytes[MAX_COUNT], w_bytes[MAX_COUNT], y_bytes[MAX_COUNT];

#if defined(COUNT_ALLOCATIONS)
// The library is built with -DUK_MALLOC=allocate_counted -DUK_FREE=free_counted.
static int allocation_count, free_count;
void* allocate_counted(size_t bytes) { return allocation_count++, malloc(bytes); }
void free_counted(void* memory) { free_count++, free(memory); }
#endif

static void fill_inputs(void) {
  uint32_t state = 1;
  FOR(i, MAX_COUNT) {
    state = state * 1664525 + 1013904223;
    x[i] = x_bytes[i] = (int8_t) ((int) (state >> 28) - 8);
    w[i] = w_bytes[i] = (int8_t) ((int) (state >> 20 & 7) - 4);
  }
}

// The result is valid for the next 7 calls.
static uk_tensor_layout* make_layout(size_t rank, const size_t* shape) {
  static uk_tensor_layout layouts[8];
  static size_t call_count;
  uk_tensor_layout* layout = &layouts[call_count++ % 8];
  *layout = uk_dense_layout(rank, shape);
  return layout;
}

static void run_and_delete(void* const* tensors) {
  char* memory = malloc(reshaped.workspace_bytes + reshaped.workspace_alignment);
  CHECK(memory != NULL);
  memset(y, 0x7F, sizeof(y)), memset(y_bytes, 0x7F, sizeof(y_bytes));
  CHECK_SUCCESS(uk_setup_tensors(op, tensors, memory + -(uintptr_t) memory % reshaped.workspace_alignment));
  CHECK_SUCCESS(uk_run(op, pool));
  puts(uk_kernel_name(op));
  uk_delete(op), free(memory);
}

static bool is_within(float actual, float expected, float tolerance) { return actual - expected <= tolerance && expected - actual <= tolerance; }

static bool is_output_near(int count, const float* expected) {
  FOR(i, count) {
    if (!is_within(y[i], expected[i], 2e-5f)) return false;
  }
  return true;
}

static float apply_relu(float value) { return value > 0 ? value : 0; }

static void check_pooling(void) {
  enum { SIDE = 8, HALF = SIDE / 2, CHANNELS = 19 };
  const uk_window window = uk_default_window(2, 2);
  FOR(is_maximum, 2) {
    CHECK_SUCCESS((is_maximum ? uk_create_max_pool2d : uk_create_average_pool2d)(&f32_format, &window, &op));
    CHECK(uk_setup(op, x, y, NULL) == uk_status_invalid_state);
    CHECK_REFUSED(uk_reshape_pool2d(op, 1, SIDE, SIDE, CHANNELS, CHANNELS - 1, CHANNELS, 1, &reshaped));
    CHECK_REFUSED(uk_reshape_pool2d(op, SIZE_MAX / 4, SIDE, SIDE, CHANNELS, CHANNELS, CHANNELS, 1, &reshaped));
    CHECK_SUCCESS(uk_reshape_pool2d(op, 1, SIDE, SIDE, CHANNELS, CHANNELS, CHANNELS, THREAD_COUNT, &reshaped));
    CHECK(reshaped.output_height == HALF && reshaped.output_width == HALF);
    RUN(x, y);
    FOR(row, HALF) FOR(column, HALF) FOR(channel, CHANNELS) {
      float sum = 0, maximum = -8;
      FOR(tap, 4) {
        const float value = x[((2 * row + tap / 2) * SIDE + 2 * column + tap % 2) * CHANNELS + channel];
        sum += value, maximum = value > maximum ? value : maximum;
      }
      CHECK(y[(row * HALF + column) * CHANNELS + channel] == (is_maximum ? maximum : sum / 4));
    }
  }
  // The larger pixel count is summed in blocks.
  for (int pixel_count = 4; pixel_count <= 16384; pixel_count *= 4096) {
    CHECK_SUCCESS(uk_create_global_average_pool(&f32_format, &op));
    CHECK_SUCCESS(uk_reshape_global_pool(op, 1, (size_t) pixel_count, 3, 3, 3, THREAD_COUNT, &reshaped));
    RUN(x, y);
    float means[3] = {0};
    FOR(i, 3 * pixel_count) means[i % 3] += x[i] / (float) pixel_count;
    CHECK(is_output_near(3, means));
  }
}

static void check_elementwise(void) {
  uint16_t halves[3];
  CHECK_SUCCESS(uk_convert(UK_F32, UK_F16, NULL, 3, FLOATS(1, -2.0009766f, 65520), halves));
  CHECK(halves[0] == 0x3C00 && halves[1] == 0xC000 && halves[2] == 0x7C00);
  CHECK_SUCCESS(uk_unary_half(UK_EXP, UK_F16, 1, halves, halves));
  CHECK(halves[0] == 0x4170);
  CHECK_SUCCESS(uk_convert(UK_F32, UK_QS8, &(uk_quantization){0.5f, 1}, 3, FLOATS(1.25f, -1.75f, 99), y_bytes));
  CHECK(y_bytes[0] == 3 && y_bytes[1] == -3 && y_bytes[2] == 127);
  CHECK_REFUSED(uk_convert(UK_F32, UK_QS8, &(uk_quantization){0, 0}, 1, x, y_bytes));

  CHECK_SUCCESS(uk_unary(UK_EXP, 3, FLOATS(0, 1, -2), y));
  CHECK(is_output_near(3, FLOATS(1, 2.7182818f, 0.13533528f)));
  CHECK_SUCCESS(uk_unary(UK_GELU, 3, FLOATS(0, 1, -2), y));
  CHECK(is_output_near(3, FLOATS(0, 0.84134475f, -0.04550026f)));
  CHECK_REFUSED(uk_create_unary((uk_function) 0, &op));

  CHECK_SUCCESS(uk_create_binary(UK_SUBTRACT, UK_F32, &op));
  uk_tensor_layout overlapping = *LAYOUT(5, 37);
  overlapping.strides[0] = 36;
  CHECK_REFUSED(uk_reshape_binary(op, LAYOUT(5, 37), LAYOUT(37), &overlapping, 1, &reshaped));
  CHECK_REFUSED(uk_reshape_binary(op, LAYOUT(5, 37), LAYOUT(36), LAYOUT(5, 37), 1, &reshaped));
  CHECK_REFUSED(uk_reshape_binary(op, LAYOUT(5, 37), NULL, LAYOUT(5, 37), 1, &reshaped));
  CHECK_REFUSED(uk_reshape_binary(op, LAYOUT(1, 1, 1, 1, 1, 1, 1, 1, 1), LAYOUT(1), LAYOUT(1), 1, &reshaped));
  CHECK_SUCCESS(uk_reshape_binary(op, LAYOUT(5, 37), LAYOUT(37), LAYOUT(5, 37), THREAD_COUNT, &reshaped));
  RUN(x, w, y);
  FOR(i, 5 * 37) CHECK(y[i] == x[i] - w[i % 37]);

  CHECK_SUCCESS(uk_create_transpose(UK_BITS32, &op));
  const uk_tensor_layout transposed = {2, {21, 35}, {1, 21}};
  CHECK_REFUSED(uk_reshape_transpose(op, &transposed, LAYOUT(35, 21), 1, &reshaped));
  CHECK_SUCCESS(uk_reshape_transpose(op, &transposed, LAYOUT(21, 35), THREAD_COUNT, &reshaped));
  RUN(x, y);
  FOR(row, 21) FOR(column, 35) CHECK(y[row * 35 + column] == x[column * 21 + row]);
}

static void check_normalization(void) {
  CHECK_REFUSED(uk_create_softmax(UK_F32, 0, &op));
  CHECK_SUCCESS(uk_create_softmax(UK_F32, 0.5f, &op));
  CHECK_REFUSED(uk_reshape_softmax(op, 1, LAYOUT(3), LAYOUT(3), 1, &reshaped));
  CHECK_SUCCESS(uk_reshape_softmax(op, 0, LAYOUT(3), LAYOUT(3), 1, &reshaped));
  RUN(FLOATS(2, 4, 6), y);
  CHECK(is_output_near(3, FLOATS(0.09003057f, 0.24472847f, 0.66524096f)));

  CHECK_SUCCESS(uk_create_log_softmax(UK_F32, &op));
  CHECK_SUCCESS(uk_reshape_log_softmax(op, 0, LAYOUT(3), LAYOUT(3), 1, &reshaped));
  RUN(FLOATS(3e7f, 3e7f, 3e7f), y);
  CHECK(is_output_near(3, FLOATS(-1.0986123f, -1.0986123f, -1.0986123f)));

  CHECK_SUCCESS(uk_create_layer_norm(UK_F32, 0, &op));
  CHECK_SUCCESS(uk_reshape_layer_norm(op, LAYOUT(3), NULL, LAYOUT(3), LAYOUT(3), 1, &reshaped));
  RUN(FLOATS(50000, 50001, 50005), NULL, FLOATS(0, 1, 0), y);
  CHECK(is_output_near(3, FLOATS(-0.9258201f, 0.53708995f, 1.3887301f)));

  CHECK_SUCCESS(uk_create_rms_norm(UK_F32, 0, &op));
  CHECK_SUCCESS(uk_reshape_rms_norm(op, LAYOUT(2), LAYOUT(2), LAYOUT(2), 1, &reshaped));
  RUN(FLOATS(300, -400), FLOATS(1, 0.5f), y);
  CHECK(is_output_near(2, FLOATS(0.84852814f, -0.56568542f)));
}

static void check_reductions(void) {
  enum { SIDE = 37 };
  FOR(axis, 2) {
    CHECK_SUCCESS(uk_create_reduce(UK_SUM, UK_F32, &op));
    CHECK_REFUSED(uk_reshape_reduce(op, (size_t) axis, LAYOUT(SIDE, SIDE), LAYOUT(SIDE, SIDE), 1, &reshaped));
    CHECK_SUCCESS(uk_reshape_reduce(op, (size_t) axis, LAYOUT(SIDE, SIDE), axis ? LAYOUT(SIDE, 1) : LAYOUT(1, SIDE), 1, &reshaped));
    RUN(x, y);
    FOR(i, SIDE * SIDE) y[axis ? i / SIDE : i % SIDE] -= x[i];
    FOR(i, SIDE) CHECK(y[i] == 0);
  }
  float values[] = {1, 7, 7, 9, 7, 8};
  int64_t indices[3];
  CHECK_SUCCESS(uk_create_argmax(UK_F32, &op));
  CHECK_SUCCESS(uk_reshape_argmax(op, 1, LAYOUT(2, 3), LAYOUT(2, 1), 1, &reshaped));
  RUN(values, indices);
  CHECK(indices[0] == 1 && indices[1] == 0);
  CHECK_SUCCESS(uk_create_argmax(UK_F32, &op));
  CHECK_SUCCESS(uk_reshape_argmax(op, 0, LAYOUT(2, 3), LAYOUT(1, 3), 1, &reshaped));
  RUN(values, indices);
  CHECK(indices[0] == 1 && indices[1] == 0 && indices[2] == 1);
}

static float compute_dot_product(int count, const float* a, const float* b, int b_stride) {
  float sum = 0;
  FOR(i, count) sum += a[i] * b[i * b_stride];
  return sum;
}

static void check_products(int row_count) {
  enum { DEPTH = 40, COLUMNS = 35, BLOCK_COUNT = 2 };
  const size_t batch = (size_t) row_count;
  CHECK_SUCCESS(uk_create_matmul(&op));
  CHECK_REFUSED(uk_reshape_matmul(op, LAYOUT(batch, DEPTH), LAYOUT(DEPTH + 1, COLUMNS), LAYOUT(batch, COLUMNS), 1, &reshaped));
  CHECK_SUCCESS(uk_reshape_matmul(op, LAYOUT(batch, DEPTH), LAYOUT(DEPTH, COLUMNS), LAYOUT(batch, COLUMNS), THREAD_COUNT, &reshaped));
  RUN(x, w, y);
  FOR(i, row_count * COLUMNS) CHECK(y[i] == compute_dot_product(DEPTH, x + i / COLUMNS * DEPTH, w + i % COLUMNS, COLUMNS));

#define PRODUCT(input, i) compute_dot_product(DEPTH, input + i / COLUMNS * DEPTH, w + i % COLUMNS * DEPTH, 1)
  // The clone keeps the packed weights alive.
  uk_operator* original;
  CHECK_SUCCESS(uk_create_linear(&f32_format, COLUMNS, DEPTH, w, x, NULL, &original));
  CHECK_SUCCESS(uk_clone(original, &op));
  uk_delete(original);
  CHECK_SUCCESS(uk_reshape_linear(op, batch, DEPTH, COLUMNS, THREAD_COUNT, &reshaped));
  RUN(x, y);
  FOR(i, row_count * COLUMNS) CHECK(y[i] == PRODUCT(x, i) + x[i % COLUMNS]);

  const uk_format qs8_format = uk_default_format(UK_QS8);
  CHECK_SUCCESS(uk_create_linear(&qs8_format, COLUMNS, DEPTH, w_bytes, NULL, NULL, &op));
  CHECK_SUCCESS(uk_reshape_linear(op, batch, DEPTH, COLUMNS, THREAD_COUNT, &reshaped));
  RUN(x_bytes, y_bytes);
  FOR(i, row_count * COLUMNS) {
    const float product = PRODUCT(x, i);
    CHECK(y_bytes[i] == (product < -128 ? -128 : product > 127 ? 127 : product));
  }

  CHECK_REFUSED(uk_create_fused_linear(&f32_format, UK_F32, (uk_activation) 8, COLUMNS, DEPTH, w, NULL, NULL, &op));
  CHECK_SUCCESS(uk_create_fused_linear(&f32_format, UK_F32, UK_ACTIVATION_RELU, COLUMNS, DEPTH, w, NULL, NULL, &op));
  CHECK_SUCCESS(uk_reshape_fused_linear(op, batch, DEPTH, COLUMNS, COLUMNS, THREAD_COUNT, &reshaped));
  RUN(x, y, w);
  FOR(i, row_count * COLUMNS) CHECK(y[i] == apply_relu(PRODUCT(x, i)) + w[i]);

  // With a maximum magnitude of 127 in each block, the activations are quantized exactly.
  static float activations[MAX_COUNT], scales[COLUMNS * BLOCK_COUNT];
  FOR(i, row_count * DEPTH) activations[i] = i % DEPTH % 32 == 0 ? 127 : x[i];
  FOR(i, COLUMNS * BLOCK_COUNT) scales[i] = 0.25f;
  CHECK_REFUSED(uk_create_quantized_linear(&f32_format, UK_ACTIVATION_NONE, UK_QB4, COLUMNS, DEPTH, 1, w_bytes, scales, NULL, &op));
  CHECK_SUCCESS(uk_create_quantized_linear(&f32_format, UK_ACTIVATION_NONE, UK_QB4, COLUMNS, DEPTH, BLOCK_COUNT, w_bytes, scales, NULL, &op));
  CHECK_SUCCESS(uk_reshape_quantized_linear(op, batch, DEPTH, COLUMNS, 0, THREAD_COUNT, &reshaped));
  RUN(activations, y, NULL);
  FOR(i, row_count * COLUMNS) CHECK(y[i] == PRODUCT(activations, i) / 4);
}

static void check_convolution(int window_side, int group_count, int channels) {
  enum { SIDE = 12 };
  const int depth = channels / group_count, padding = window_side / 2;
  const size_t stride = (size_t) channels;
  uk_window window = uk_default_window((size_t) window_side, (size_t) window_side);
  window.stride_height = window.stride_width = 1, window.same_padding = true;
  CHECK_REFUSED(uk_create_conv2d(&f32_format, &window, UK_ACTIVATION_RELU, stride + 1, stride, 1, w, x, NULL, &op));
  CHECK_SUCCESS(uk_create_conv2d(&f32_format, &window, UK_ACTIVATION_RELU, (size_t) group_count, stride, (size_t) depth, w, x, NULL, &op));
  CHECK_SUCCESS(uk_reshape_conv2d(op, 1, SIDE, SIDE, stride, stride, 0, THREAD_COUNT, &reshaped));
  RUN(x, y, NULL);
  FOR(pixel, SIDE * SIDE) FOR(channel, channels) {
    float sum = x[channel];
    FOR(tap, window_side * window_side) {
      const int row = pixel / SIDE + tap / window_side - padding, column = pixel % SIDE + tap % window_side - padding;
      if (row < 0 || row >= SIDE || column < 0 || column >= SIDE) continue;
      sum += compute_dot_product(depth, x + (row * SIDE + column) * channels + channel / depth * depth,
                                 w + (channel * window_side * window_side + tap) * depth, 1);
    }
    // Winograd's transforms round. A wrong or missing product changes the sum by 1 or more.
    CHECK(is_within(y[pixel * channels + channel], apply_relu(sum), 0.05f));
  }
}

static void run_in_reverse(void* task_count, size_t count, uk_task* task, void* context) {
  *(size_t*) task_count = count;
  while (count-- > 0) task(context, count);
}

// The work is large enough to split, on the library's pool and on the application's parallel-for.
static void check_parallel_runs(void) {
  enum { ROWS = 401, COLUMNS = 800 };
  size_t task_count = 0;
  const uk_parallel reversed = {run_in_reverse, &task_count};
  float* output = malloc(ROWS * COLUMNS * sizeof(float));
  CHECK(output != NULL);
  CHECK_SUCCESS(uk_create_binary(UK_SUBTRACT, UK_F32, &op));
  CHECK_SUCCESS(uk_reshape_binary(op, LAYOUT(ROWS, 1), LAYOUT(COLUMNS), LAYOUT(ROWS, COLUMNS), THREAD_COUNT, &reshaped));
  char* memory = malloc(reshaped.workspace_bytes + reshaped.workspace_alignment);
  void* workspace = memory + -(uintptr_t) memory % reshaped.workspace_alignment;
  FOR(uses_pool, 2) {
    memset(output, 0x7F, ROWS * COLUMNS * sizeof(float));
    CHECK_SUCCESS(uk_run_with_tensors(op, (void*[]){x, w, output}, workspace, uses_pool ? pool : &reversed));
    FOR(row, ROWS) FOR(column, COLUMNS) CHECK(output[row * COLUMNS + column] == x[row] - w[column]);
  }
  CHECK(task_count == THREAD_COUNT);
  uk_delete(op), free(memory), free(output);
}

static int arrived_count;
static bool has_overlapped;

// The first task to start waits for the second, which only another thread can run.
static void wait_for_other_task(void* context, size_t index) {
  (void) context, (void) index;
#if defined(EXPECT_THREADS)
  if (__atomic_add_fetch(&arrived_count, 1, __ATOMIC_SEQ_CST) == 2) return;
  for (uint64_t i = 0; i < UINT64_C(20000000000) && !has_overlapped; i++) has_overlapped = __atomic_load_n(&arrived_count, __ATOMIC_SEQ_CST) == 2;
#else
  arrived_count++;
#endif
}

int main(void) {
  f32_format = uk_default_format(UK_F32);
  fill_inputs();
  CHECK_REFUSED(uk_create_thread_pool(0, &pool));
  CHECK_SUCCESS(uk_create_thread_pool(THREAD_COUNT, &pool));
  pool->run(pool->user, 2, wait_for_other_task, NULL);
  CHECK(arrived_count == 2);
  if (has_overlapped) puts("tasks overlapped");
  check_pooling();
  check_elementwise();
  check_normalization();
  check_reductions();
  check_products(1), check_products(33);
  // Pointwise, direct, Winograd, depthwise and grouped.
  check_convolution(1, 1, 19), check_convolution(3, 1, 3), check_convolution(3, 1, 32), check_convolution(3, 19, 19), check_convolution(3, 2, 6);
  check_parallel_runs();
  uk_delete_thread_pool(pool);
#if defined(COUNT_ALLOCATIONS)
  CHECK(allocation_count > 0 && allocation_count == free_count);
#endif
  puts("passed");
  return 0;
}
