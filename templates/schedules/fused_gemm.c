#include "schedules/fused_gemm.h"

uk_status uk_create_fused_gemm_constants(uk_fused_gemm_operator* op, uk_format* format, uk_datatype weight_datatype, uk_activation activation,
                                         size_t columns, size_t depth, const void* weights, const void* bias, const float* weight_scales) {
  if (!uk_fold_activation(format, activation)) return uk_status_invalid_parameter;
  const size_t weight_bytes = weight_datatype == UK_F16 || weight_datatype == UK_BF16 ? 2 : op->base.variant->element_bytes[0];
  return uk_pack_gemm_weights(op, format, weight_bytes, columns, depth, weights, bias, weight_scales);
}

void uk_plan_fused_gemm(uk_fused_gemm_operator* op, const uk_format* format) {
  uk_plan_gemm(op);
  uk_refuse_quantized_residual(&op->base.plan, format);
}
