// The schedule `gemm` with an activation, a residual, and weights of a type of their own.
#ifndef UK_FUSED_GEMM_H
#define UK_FUSED_GEMM_H

#include "schedules/gemm.h"

typedef uk_gemm_operator uk_fused_gemm_operator;

// Folds a quantized layer's relu into `format`.
UK_INTERNAL uk_status uk_create_fused_gemm_constants(uk_fused_gemm_operator* op, uk_format* format, uk_datatype weight_datatype, uk_activation activation,
                                                     size_t columns, size_t depth, const void* weights, const void* bias, const float* weight_scales);
UK_INTERNAL void uk_plan_fused_gemm(uk_fused_gemm_operator* op, const uk_format* format);

#endif
