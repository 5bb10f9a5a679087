#include <stddef.h>
#include <time.h>

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#elif defined(__AVX__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

typedef float vector __attribute__((vector_size(VECTOR_BYTES)));

// 12 independent chains cover the latency of two FMA units, and fit in 16 registers.
enum { CHAIN_COUNT = 12, ITERATION_COUNT = 100000 };
static volatile vector source, sink;

struct buffer {
  const vector* data;
  size_t bytes;
};

// Reads an aligned buffer as four distant streams, which keeps more cache misses in flight than one.
int read_streams(const struct buffer* buffer, void* unused) {
  const size_t length = buffer->bytes / sizeof(vector) / 4;
  const vector* data = buffer->data;
  vector sum = source;
  for (size_t i = 0; i < length; i++) {
    sum += (data[i] + data[i + length]) + (data[i + 2 * length] + data[i + 3 * length]);
  }
  sink = sum;
  return 0;
}

// Scalar float32 multiply-adds per second, on one thread.
double measure_fma_rate(void) {
  vector chains[CHAIN_COUNT];
  const vector multiplier = source, addend = source;
  for (int chain = 0; chain < CHAIN_COUNT; chain++) chains[chain] = source;
  struct timespec start, end;
  clock_gettime(CLOCK_MONOTONIC, &start);
  for (int iteration = 0; iteration < ITERATION_COUNT; iteration++) {
#pragma GCC unroll 12
    for (int chain = 0; chain < CHAIN_COUNT; chain++) chains[chain] = chains[chain] * multiplier + addend;
  }
  for (int chain = 0; chain < CHAIN_COUNT; chain++) sink = chains[chain];
  clock_gettime(CLOCK_MONOTONIC, &end);
  const double seconds = (double) (end.tv_sec - start.tv_sec) + 1e-9 * (double) (end.tv_nsec - start.tv_nsec);
  return (double) ITERATION_COUNT * CHAIN_COUNT * (VECTOR_BYTES / sizeof(float)) / seconds;
}
