// One ggml matrix product on the CPU backend, behind a C interface.
#include <ggml-alloc.h>
#include <ggml-backend.h>
#include <ggml-cpu.h>

#include <cstdio>
#include <cstring>
#include <initializer_list>

// The buffer type into which llama.cpp loads weights that the CPU backend can interleave.
ggml_backend_buffer_type_t ggml_backend_cpu_repack_buffer_type();

namespace {
struct job {
  ggml_cgraph* graph;
  ggml_cplan plan;
};

ggml_context* create_context() { return ggml_init({1 << 20, nullptr, true}); }

ggml_type parse_type(const char* name) {
  for (ggml_type type : {GGML_TYPE_Q4_0, GGML_TYPE_Q8_0, GGML_TYPE_F16}) {
    if (!std::strcmp(name, ggml_type_name(type))) return type;
  }
  return GGML_TYPE_BF16;
}
}  // namespace

extern "C" {
job* create_product(const char* type_name, int64_t rows, int64_t depth, int64_t columns, int64_t thread_count,
                    const void* weights, void* x, void* y) {
  ggml_cpu_init();
  ggml_log_set([](ggml_log_level level, const char* text, void*) { if (level >= GGML_LOG_LEVEL_WARN) std::fputs(text, stderr); }, nullptr);
  const ggml_type type = parse_type(type_name);
  const bool is_repacked = type == GGML_TYPE_Q4_0 || (type == GGML_TYPE_Q8_0 && ggml_cpu_has_dotprod());
  ggml_context *weight_context = create_context(), *context = create_context();
  ggml_tensor* matrix = ggml_new_tensor_2d(weight_context, type, depth, columns);
  ggml_backend_alloc_ctx_tensors_from_buft(
      weight_context, is_repacked ? ggml_backend_cpu_repack_buffer_type() : ggml_backend_cpu_buffer_type());
  ggml_backend_tensor_set(matrix, weights, 0, ggml_nbytes(matrix));

  ggml_tensor* input = ggml_new_tensor_2d(context, GGML_TYPE_F32, depth, rows);
  ggml_tensor* output = ggml_mul_mat(context, matrix, input);
  input->data = x, output->data = y;
  ggml_cgraph* graph = ggml_new_graph(context);
  ggml_build_forward_expand(graph, output);
  ggml_threadpool_params pool_parameters = ggml_threadpool_params_default(thread_count);
  job* j = new job{graph, ggml_graph_plan(graph, thread_count, ggml_threadpool_new(&pool_parameters))};
  j->plan.work_data = new uint8_t[j->plan.work_size];
  return j;
}

int run(job* j, void*) { return ggml_graph_compute(j->graph, &j->plan); }

const char* get_version() { return ggml_version(); }
}
