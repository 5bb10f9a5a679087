#include <stddef.h>

void add_portable(size_t count, const float* a, const float* b, float* sum) {
  for (size_t i = 0; i < count; i++) sum[i] = a[i] + b[i];
}
