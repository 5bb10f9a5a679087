// The algorithms of the convolution schedule. Each has a header with its state and its kernels' arguments.
#ifndef UK_CONVOLUTION_ALGORITHMS_H
#define UK_CONVOLUTION_ALGORITHMS_H

#include "schedules/convolution/depthwise.h"
#include "schedules/convolution/direct.h"
#include "schedules/convolution/exact_winograd.h"
#include "schedules/convolution/pointwise.h"
#include "schedules/convolution/winograd.h"

// The roles of convolution.yaml, other than main and pack.
enum {
  UK_POINTWISE_KERNEL = UK_FIRST_OWN_ROLE,
  UK_DEPTHWISE_KERNEL,
  UK_WINOGRAD_PACK_KERNEL,
  UK_WINOGRAD_MAGNITUDES_KERNEL,
  UK_WINOGRAD_INPUT_KERNEL,
  UK_WINOGRAD_PRODUCT_KERNEL,
  UK_WINOGRAD_OUTPUT_KERNEL,
  UK_EXACT_WINOGRAD_KERNEL,
  UK_EXACT_WINOGRAD_PACK_KERNEL,
};

// In order of preference. The last accepts every layer.
#define UK_CONVOLUTION_ALGORITHMS \
  {uk_get_pointwise_algorithm(), uk_get_depthwise_algorithm(), uk_get_winograd_algorithm(), uk_get_exact_winograd_algorithm(), uk_get_direct_algorithm()}
#define UK_CONVOLUTION_ALGORITHM_COUNT 5

typedef struct {
  uk_product pointwise;
  uk_depthwise_state depthwise;
  uk_winograd_state winograd;
  uk_exact_winograd_state exact_winograd;
  uk_direct_state direct;
} uk_convolution_states;

// An odd number of 64-byte cache lines, so that rows at this stride use all the sets of a cache.
static inline size_t uk_pad_stride(size_t bytes) { return (divide_up(bytes, 64) | 1) * 64; }

#endif
