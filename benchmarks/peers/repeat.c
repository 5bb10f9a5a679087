#include <stdint.h>
#include <time.h>

double repeat(int (*function)(void*, void*), void* argument, uint64_t repeats) {
  struct timespec start, end;
  clock_gettime(CLOCK_MONOTONIC, &start);
  while (repeats--) function(argument, 0);
  clock_gettime(CLOCK_MONOTONIC, &end);
  return (double) (end.tv_sec - start.tv_sec) + 1e-9 * (double) (end.tv_nsec - start.tv_nsec);
}
