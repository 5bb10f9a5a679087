// Multiplies [batch, depth] by packed weights.
#ifndef UK_GEMM_H
#define UK_GEMM_H

#include "schedules/product.h"

typedef struct {
  uk_operator base;
  uk_product product;
} uk_gemm_operator;

// `weight_bytes` is the size of one weight.
UK_INTERNAL uk_status uk_pack_gemm_weights(uk_gemm_operator* op, const uk_format* format, size_t weight_bytes, size_t columns, size_t depth,
                                           const void* weights, const void* bias, const float* weight_scales);
UK_INTERNAL void uk_plan_gemm(uk_gemm_operator* op);

static inline uk_status uk_create_gemm_constants(uk_gemm_operator* op, const uk_format* format, size_t columns, size_t depth,
                                                 const void* weights, const void* bias, const float* weight_scales) {
  return uk_pack_gemm_weights(op, format, op->base.variant->element_bytes[0], columns, depth, weights, bias, weight_scales);
}

#endif
