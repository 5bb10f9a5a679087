// oneDNN primitives behind a C interface. Each constructor returns null if it has no fast one.
#include <dnnl.hpp>

#include <cmath>
#include <cstring>
#include <map>
#include <string>
#include <vector>

using namespace dnnl;
using tag = memory::format_tag;

namespace {
engine cpu(engine::kind::cpu, 0);
stream queue(cpu);

struct job {
  primitive kernel;
  std::vector<memory> memories;
  std::vector<dnnl_exec_arg_t> arguments;
  memory output, user_output;  // Set if the primitive chose its own output layout.

  void add(int name, const memory& m) { memories.push_back(m), arguments.push_back({name, m.get()}); }
};

memory::data_type parse_data_type(const char* name) {
  using type = memory::data_type;
  const std::pair<const char*, type> types[] = {
      {"float16", type::f16}, {"bfloat16", type::bf16}, {"uint8", type::u8}, {"int8", type::s8}};
  for (const auto& [type_name, data_type_value] : types) {
    if (!std::strcmp(name, type_name)) return data_type_value;
  }
  return type::f32;
}

primitive_attr create_attributes() {
  primitive_attr attr;
  attr.set_scratchpad_mode(scratchpad_mode::user);
  return attr;
}

memory create_float_memory(memory::dim count, const float* values) {
  memory m({{count}, memory::data_type::f32, tag::a}, cpu);
  std::memcpy(m.get_data_handle(), values, count * sizeof(float));
  return m;
}

memory convert_layout(const memory::desc& layout, void* data, const memory::desc& new_layout) {
  memory source(layout, cpu, data), destination(new_layout, cpu);
  reorder(source, destination).execute(queue, source, destination);
  return destination;
}

template <class Descriptor>
job* create_job(const Descriptor& pd, void* x, void* y) {
  if (!pd || std::strstr(pd.impl_info_str(), "ref")) return nullptr;
  job* j = new job{primitive(pd.get()), {}, {}, {}, {}};
  j->add(DNNL_ARG_SRC, memory(pd.src_desc(), cpu, x));
  j->add(DNNL_ARG_DST, memory(pd.dst_desc(), cpu, y));
  j->add(DNNL_ARG_SCRATCHPAD, memory(pd.scratchpad_desc(), cpu));
  return j;
}
}  // namespace

extern "C" {
// `sizes` holds the batch and channels, then pairs: input size, output size, window, stride, leading
// padding, trailing padding. `float_parameters` holds a scale, a shift and a clamp.
job* pooling(const char* type, bool maximum, const int64_t* sizes, const float* float_parameters, void* x, void* y) {
  post_ops post_operations;
  if (float_parameters[0] != 1 || float_parameters[1] != 0) post_operations.append_eltwise(algorithm::eltwise_linear, float_parameters[0], float_parameters[1]);
  if (std::isfinite(float_parameters[2])) post_operations.append_eltwise(algorithm::eltwise_clip, float_parameters[2], float_parameters[3]);
  primitive_attr attr = create_attributes();
  attr.set_post_ops(post_operations);
  const memory::desc source({sizes[0], sizes[1], sizes[2], sizes[3]}, parse_data_type(type), tag::nhwc);
  const memory::desc target({sizes[0], sizes[1], sizes[4], sizes[5]}, parse_data_type(type), tag::nhwc);
  const algorithm algorithm_kind = maximum ? algorithm::pooling_max : algorithm::pooling_avg_exclude_padding;
  return create_job(pooling_forward::primitive_desc(cpu, prop_kind::forward_inference, algorithm_kind, source, target, {sizes[8], sizes[9]},
                                               {sizes[6], sizes[7]}, {0, 0}, {sizes[10], sizes[11]}, {sizes[12], sizes[13]}, attr, true), x, y);
}

job* convert(const char* from, const char* to, int64_t count, float scale, void* x, void* y) {
  primitive_attr attr = create_attributes();
  if (scale != 1) attr.set_scales_mask(DNNL_ARG_SRC, 0);
  const memory::desc source({count}, parse_data_type(from), tag::a), target({count}, parse_data_type(to), tag::a);
  job* j = create_job(reorder::primitive_desc(cpu, source, cpu, target, attr, true), x, y);
  if (j && scale != 1) j->add(DNNL_ARG_ATTR_SCALES | DNNL_ARG_SRC, create_float_memory(1, &scale));
  return j;
}

job* function(const char* name, int64_t count, void* x, void* y) {
  const std::map<std::string, algorithm> algorithms = {
      {"exp", algorithm::eltwise_exp},       {"sigmoid", algorithm::eltwise_logistic}, {"tanh", algorithm::eltwise_tanh},
      {"gelu", algorithm::eltwise_gelu_erf}, {"silu", algorithm::eltwise_swish}};
  const algorithm algorithm_kind = algorithms.at(name);
  const float alpha = algorithm_kind == algorithm::eltwise_swish;
  const memory::desc descriptor({count}, memory::data_type::f32, tag::a);
  return create_job(eltwise_forward::primitive_desc(cpu, prop_kind::forward_inference, algorithm_kind, descriptor, descriptor, alpha, 0.f, create_attributes(), true), x, y);
}

// For bytes, `scales` and `bias` are in the output's units.
job* linear(const char* type, int64_t rows, int64_t depth, int64_t columns, void* weights, float* bias,
            const float* scales, void* x, void* y) {
  const memory::data_type t = parse_data_type(type);
  primitive_attr attr = create_attributes();
  if (scales) attr.set_scales_mask(DNNL_ARG_WEIGHTS, 1);
  const memory::desc bias_descriptor({columns}, memory::data_type::f32, tag::a);
  const inner_product_forward::primitive_desc pd(cpu, prop_kind::forward_inference, {{rows, depth}, t, tag::ab},
                                                 {{columns, depth}, t, tag::any}, bias_descriptor, {{rows, columns}, t, tag::ab}, attr, true);
  job* j = create_job(pd, x, y);
  if (!j) return j;
  j->add(DNNL_ARG_WEIGHTS, convert_layout({{columns, depth}, t, tag::ab}, weights, pd.weights_desc()));
  j->add(DNNL_ARG_BIAS, create_float_memory(columns, bias));
  if (scales) j->add(DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS, create_float_memory(columns, scales));
  return j;
}

job* softmax(bool logarithm, int64_t rows, int64_t columns, void* x, void* y) {
  const algorithm algorithm_kind = logarithm ? algorithm::softmax_log : algorithm::softmax_accurate;
  const memory::desc descriptor({rows, columns}, memory::data_type::f32, tag::ab);
  return create_job(softmax_forward::primitive_desc(cpu, prop_kind::forward_inference, algorithm_kind, descriptor, descriptor, 1, create_attributes(), true), x, y);
}

// Layer norm, or RMS norm if `bias` is null.
job* normalization(int64_t rows, int64_t columns, float epsilon, const float* weight, const float* bias, void* x, void* y) {
  const auto flags = normalization_flags::use_scale | (bias ? normalization_flags::use_shift : normalization_flags::rms_norm);
  const memory::desc descriptor({rows, columns}, memory::data_type::f32, tag::ab);
  job* j = create_job(layer_normalization_forward::primitive_desc(cpu, prop_kind::forward_inference, descriptor, descriptor, epsilon, flags, create_attributes(), true), x, y);
  if (j) j->add(DNNL_ARG_SCALE, create_float_memory(columns, weight));
  if (j && bias) j->add(DNNL_ARG_SHIFT, create_float_memory(columns, bias));
  return j;
}

job* batched_product(int64_t batch, int64_t rows, int64_t depth, int64_t columns, bool transpose_b, void* a, void* b, void* y) {
  const memory::data_type t = memory::data_type::f32;
  const memory::desc b_descriptor({batch, depth, columns}, t, transpose_b ? tag::acb : tag::abc);
  job* j = create_job(matmul::primitive_desc(cpu, {{batch, rows, depth}, t, tag::abc}, b_descriptor, {{batch, rows, columns}, t, tag::abc}, create_attributes(), true), a, y);
  if (j) j->add(DNNL_ARG_WEIGHTS, memory(b_descriptor, cpu, b));
  return j;
}

struct convolution_sizes {
  int64_t batch, height, width, channels, output_height, output_width, output_channels;
  int64_t window_height, window_width, top, left, stride, groups;
};

// The arrays are channels last. For bytes, `scales` and `bias` are in the output's units.
job* convolution(const char* type, const convolution_sizes* s, float low, float high, void* weights, float* bias,
                 const float* scales, void* x, void* y) {
  const memory::data_type t = parse_data_type(type);
  post_ops post_operations;
  if (std::isfinite(high)) post_operations.append_eltwise(algorithm::eltwise_clip, low, high);
  else if (low == 0) post_operations.append_eltwise(algorithm::eltwise_relu, 0, 0);
  primitive_attr attr = create_attributes();
  attr.set_post_ops(post_operations);
  if (scales) attr.set_scales_mask(DNNL_ARG_WEIGHTS, 1);
  const memory::dims input{s->batch, s->channels, s->height, s->width};
  const memory::dims output{s->batch, s->output_channels, s->output_height, s->output_width}, padding{s->top, s->left};
  memory::dims filter{s->output_channels / s->groups, s->channels / s->groups, s->window_height, s->window_width};
  if (s->groups > 1) filter.insert(filter.begin(), s->groups);
  const convolution_forward::primitive_desc pd(
      cpu, prop_kind::forward_inference, algorithm::convolution_auto, {input, t, tag::any}, {filter, t, tag::any},
      {{s->output_channels}, memory::data_type::f32, tag::a}, {output, t, tag::any}, {s->stride, s->stride}, padding, padding, attr, true);
  if (!pd) return nullptr;
  const memory source = convert_layout({input, t, tag::nhwc}, x, pd.src_desc()), destination(pd.dst_desc(), cpu);
  job* j = create_job(pd, source.get_data_handle(), destination.get_data_handle());
  if (!j) return j;
  j->memories.push_back(source);
  j->output = destination, j->user_output = memory({output, t, tag::nhwc}, cpu, y);
  j->add(DNNL_ARG_WEIGHTS, convert_layout({filter, t, s->groups > 1 ? tag::gohwi : tag::ohwi}, weights, pd.weights_desc()));
  j->add(DNNL_ARG_BIAS, create_float_memory(s->output_channels, bias));
  if (scales) j->add(DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS, create_float_memory(s->output_channels, scales));
  return j;
}

void copy_output(job* j) {
  if (j->output) reorder(j->output, j->user_output).execute(queue, j->output, j->user_output);
}

int run(job* j, void*) {
  return dnnl_primitive_execute(j->kernel.get(), queue.get(), static_cast<int>(j->arguments.size()), j->arguments.data());
}

const dnnl_version_t* library_version() { return dnnl_version(); }
}
