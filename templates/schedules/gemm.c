#include "schedules/gemm.h"

static char* get_gemm_weights(const uk_operator* op) { return (char*) op->constants + UK_ALIGNMENT; }

static void unpack_gemm_weights(const uk_operator* op, void* weights) {
  uk_unpack_panels(&((const uk_gemm_operator*) op)->product.layout, get_gemm_weights(op), weights);
}

uk_status uk_pack_gemm_weights(uk_gemm_operator* op, const uk_format* format, size_t weight_bytes, size_t columns, size_t depth,
                               const void* weights, const void* bias, const float* weight_scales) {
  if (!uk_is_valid_layer_size(columns, depth)) return uk_status_invalid_parameter;
  op->base.isas = uk_usable_isas();
  const size_t packed_bytes = uk_init_product(&op->base, &op->product, UK_MAIN_KERNEL, columns, depth, weight_bytes);
  if (packed_bytes == 0) return uk_status_unsupported_hardware;
  if ((op->base.constants = uk_allocate_aligned(UK_ALIGNMENT + packed_bytes)) == NULL) return uk_status_out_of_memory;
  *op->base.constants = (uk_constants){0, unpack_gemm_weights};
  uk_layer_weights layer;
  uk_status status = uk_prepare_layer(&layer, format, columns, depth, weights, bias, weight_scales);
  if (status == uk_status_success) status = uk_pack_panels(&op->base, &op->product.layout, &layer, 0, get_gemm_weights(&op->base));
  uk_release_layer(&layer);
  return status;
}

static void run_gemm_tasks(const uk_operator* op, const uk_buffers* buffers, size_t first, size_t end, void* scratch) {
  uk_run_product(op, &((const uk_gemm_operator*) op)->product, get_gemm_weights(op), buffers, first, end, scratch);
}

void uk_plan_gemm(uk_gemm_operator* op) {
  uk_plan_product(&op->base, &op->product);
  op->base.plan.run_tasks = run_gemm_tasks;
}
