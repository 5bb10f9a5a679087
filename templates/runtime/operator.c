// The life cycle, validation and task distribution that all operators share.
#include "runtime/operator.h"

#include <float.h>

// About 10 us of work, below which waking a thread costs more than it saves.
#define MIN_COST_PER_THREAD 400000

const char* uk_status_name(uk_status status) {
  static const char* const names[] = {"success", "invalid parameter", "invalid state", "unsupported hardware", "out of memory"};
  return (unsigned) status <= uk_status_out_of_memory ? names[status] : "unknown status";
}

uk_format uk_default_format(uk_datatype datatype) {
  return (uk_format){datatype, {1, 0}, {1, 0}, -__builtin_inff(), __builtin_inff()};
}

uk_window uk_default_window(size_t height, size_t width) {
  return (uk_window){height, width, height, width, 1, 1, 0, 0, 0, 0, false, false, false};
}

static int32_t get_lowest_value(uk_datatype type) { return type == UK_QS8 ? -128 : 0; }

bool uk_is_valid_quantization(uk_datatype type, uk_quantization q) {
  const int32_t lowest = get_lowest_value(type);
  return !uk_is_quantized(type) || (q.scale > 0 && q.scale <= FLT_MAX && q.zero_point >= lowest && q.zero_point <= lowest + 255);
}

bool uk_validate_format(uk_format* format) {
  const uk_datatype type = format->datatype;
  if (!(format->min <= format->max) || !uk_is_quantized(type)) return format->min <= format->max;
  int32_t min = get_lowest_value(type), max = min + 255;
  while (min <= max && (float) min < format->min) min++;
  while (min <= max && (float) max > format->max) max--;
  format->min = (float) min, format->max = (float) max;
  return min <= max && uk_is_valid_quantization(type, format->input) && uk_is_valid_quantization(type, format->output);
}

bool uk_validate_window(const uk_window* w) {
  const size_t sizes[] = {w->height, w->width, w->stride_height, w->stride_width, w->dilation_height, w->dilation_width};
  for (size_t i = 0; i < sizeof(sizes) / sizeof(sizes[0]); i++) {
    if (sizes[i] == 0 || sizes[i] > INT32_MAX) return false;
  }
  return (w->padding_top | w->padding_bottom | w->padding_left | w->padding_right) <= (w->same_padding ? 0u : INT32_MAX);
}

uk_status uk_clone(const uk_operator* op, uk_operator** copy) {
  if (op == NULL || copy == NULL) return uk_status_invalid_parameter;
  uk_operator* memory = uk_allocate_aligned(op->variant->operator_bytes);
  if (memory == NULL) return uk_status_out_of_memory;
  if (op->constants != NULL) uk_atomic_add(&op->constants->reference_count, 1);
  *copy = uk_copy_bytes(memory, op, op->variant->operator_bytes);
  memory->buffers.tensors = memory->tensors;
  return uk_status_success;
}

void uk_delete(uk_operator* op) {
  if (op != NULL && op->constants != NULL && uk_atomic_add(&op->constants->reference_count, SIZE_MAX) == 0) {
    uk_free_aligned(op->constants);
  }
  uk_free_aligned(op);
}

const char* uk_kernel_name(const uk_operator* op) { return op ? op->plan.choice.name : NULL; }

size_t uk_get_size(const uk_operator* op, size_t tensor, size_t axis) {
  return op && tensor < op->variant->tensor_count && axis < UK_MAX_RANK ? uk_get_tensors(op)[tensor].shape[axis] : 0;
}

uk_status uk_copy_weights(const uk_operator* op, void* weights) {
  if (op == NULL || op->constants == NULL || weights == NULL) return uk_status_invalid_parameter;
  op->constants->unpack(op, weights);
  return uk_status_success;
}

static void reset_plan(uk_operator* op) {
  op->plan = (uk_plan){.output_height = 1, .output_width = 1, .nullable_tensors = op->variant->optional_tensors};
  if (op->constants == NULL) op->isas = uk_usable_isas();
}

bool uk_layout_tensors(uk_operator* op, uk_tensor* tensors) {
  reset_plan(op);
  for (size_t i = 0; i < op->variant->tensor_count; i++) {
    size_t bytes = op->variant->element_bytes[i];
    for (size_t axis = tensors[i].rank; axis-- > 0;) {
      size_t* stride = &tensors[i].strides[axis];
      if (*stride == 0) *stride = bytes;
      else if (uk_multiply_overflows(*stride, op->variant->element_bytes[i], stride) || *stride < bytes) return false;
      if (uk_multiply_overflows(*stride, tensors[i].shape[axis], &bytes) || bytes > PTRDIFF_MAX) return false;
    }
  }
  return true;
}

uk_tensor_layout uk_dense_layout(size_t rank, const size_t* shape) {
  uk_tensor_layout layout = {.rank = rank};
  for (size_t axis = rank, stride = 1; rank <= UK_MAX_RANK && axis-- > 0; stride *= shape[axis]) {
    layout.shape[axis] = shape[axis], layout.strides[axis] = stride;
  }
  return layout;
}

// True unless each stride reaches past all the axes with shorter ones.
static bool may_overlap(const uk_tensor* tensor, size_t element_bytes) {
  for (size_t axis = 0; axis < tensor->rank; axis++) {
    size_t inner_bytes = element_bytes;
    for (size_t other = 0; other < tensor->rank; other++) {
      if (other != axis && tensor->strides[other] <= tensor->strides[axis]) inner_bytes += (tensor->shape[other] - 1) * tensor->strides[other];
    }
    if (tensor->shape[axis] > 1 && tensor->strides[axis] < inner_bytes) return true;
  }
  return false;
}

bool uk_read_layouts(uk_operator* op, const size_t* words, uk_tensor* tensors) {
  reset_plan(op);
  uk_copy_bytes(tensors, words, op->variant->tensor_count * sizeof(uk_tensor));
  for (size_t i = 0; i < op->variant->tensor_count; i++) {
    uk_tensor* tensor = &tensors[i];
    const size_t element_bytes = op->variant->element_bytes[i];
    if (tensor->rank > (op->variant->scalar_tensors >> i & 1 ? 0 : UK_MAX_RANK)) return false;
    if (tensor->rank > 0) op->plan.nullable_tensors &= ~(1u << i);
    for (size_t axis = 0, span = element_bytes, bytes; axis < UK_MAX_RANK; axis++) {
      size_t *size = &tensor->shape[axis], *stride = &tensor->strides[axis];
      if (axis >= tensor->rank) *size = 0;
      else if (*size == 0 || uk_multiply_overflows(*size == 1 ? 0 : *stride, element_bytes, stride) ||
               uk_multiply_overflows(*stride, *size - 1, &bytes) || (span = uk_add_sizes(span, bytes)) == PTRDIFF_MAX) return false;
    }
    if (op->variant->output_tensors >> i & 1 && may_overlap(tensor, element_bytes)) return false;
  }
  return true;
}

uk_status uk_reshape_layouts(uk_operator* op, const size_t* sizes, size_t size_count, const uk_tensor_layout* const* layouts,
                             size_t max_threads, uk_reshaped* reshaped) {
  enum { LAYOUT_WORDS = sizeof(uk_tensor_layout) / sizeof(size_t), MAX_SIZE_COUNT = 1 };
  size_t words[MAX_SIZE_COUNT + UK_MAX_TENSORS * LAYOUT_WORDS];
  uk_copy_bytes(words, sizes, size_count * sizeof(size_t));
  for (size_t i = 0; i < op->variant->tensor_count; i++) {
    if (layouts[i] == NULL && !(op->variant->optional_tensors >> i & 1)) return uk_status_invalid_parameter;
    uk_copy_bytes(words + size_count + i * LAYOUT_WORDS, layouts[i] ? layouts[i] : &(const uk_tensor_layout){0}, sizeof(uk_tensor_layout));
  }
  return op->variant->reshape(op, words, max_threads, reshaped);
}

uk_status uk_finish_plan(uk_plan* plan, size_t max_threads, uk_reshaped* reshaped) {
  if (plan->choice.kernel == NULL) return uk_status_unsupported_hardware;
  const double useful_threads = plan->cost / MIN_COST_PER_THREAD;
  const size_t thread_count = smaller(max_threads, useful_threads < UK_MAX_THREADS ? (size_t) useful_threads : UK_MAX_THREADS);
  plan->worker_count = larger(1, smaller(thread_count, plan->task_count));
  plan->shared_bytes = round_up(plan->shared_bytes, UK_ALIGNMENT);
  plan->scratch_bytes = round_up(uk_add_sizes(plan->scratch_bytes, plan->choice.scratch_bytes), UK_ALIGNMENT);
  if (plan->scratch_bytes > (PTRDIFF_MAX - plan->shared_bytes) / plan->worker_count) return uk_status_invalid_parameter;
  const size_t workspace_bytes = plan->shared_bytes + plan->worker_count * plan->scratch_bytes;
  *reshaped = (uk_reshaped){plan->output_height, plan->output_width, workspace_bytes, UK_ALIGNMENT};
  return uk_status_success;
}

static bool is_aligned(const void* pointer, size_t alignment) {
  return pointer != NULL && ((uintptr_t) pointer & (alignment - 1)) == 0;
}

static inline uk_status validate_buffers(const uk_operator* op, void* const* tensors, void* workspace) {
  if (op == NULL || tensors == NULL) return uk_status_invalid_parameter;
  if (op->plan.worker_count == 0) return uk_status_invalid_state;
  bool is_valid = op->plan.shared_bytes + op->plan.scratch_bytes == 0 || is_aligned(workspace, UK_ALIGNMENT);
  for (size_t i = 0; i < op->variant->tensor_count; i++) {
    is_valid &= tensors[i] ? is_aligned(tensors[i], op->variant->alignments[i]) && !(op->plan.unsupported_tensors >> i & 1) : op->plan.nullable_tensors >> i & 1;
  }
  return is_valid ? uk_status_success : uk_status_invalid_parameter;
}

uk_status uk_setup_tensors(uk_operator* op, void* const* tensors, void* workspace) {
  const uk_status status = validate_buffers(op, tensors, workspace);
  if (status != uk_status_success) return status;
  uk_copy_bytes(op->tensors, tensors, op->variant->tensor_count * sizeof(void*));
  op->buffers = (uk_buffers){op->tensors, workspace}, op->plan.is_set_up = true;
  return status;
}

// The tensors after these two are null, so an operator that needs more refuses them.
uk_status uk_setup(uk_operator* op, const void* input, void* output, void* workspace) {
  return uk_setup_tensors(op, (void* [UK_MAX_TENSORS]){(void*) input, output}, workspace);
}

static void* get_scratch(const uk_plan* plan, const uk_buffers* buffers, size_t worker) {
  return plan->scratch_bytes ? buffers->shared + plan->shared_bytes + worker * plan->scratch_bytes : NULL;
}

typedef struct {
  const uk_operator* op;
  const uk_buffers* buffers;
  uintptr_t float_mode;
  size_t next_task;
} parallel_run;

// Each claim takes half a worker's share of the remaining tasks, so workers finish together however
// late one starts. The thread may be the application's, so its floating-point mode is restored.
static void run_worker(void* context, size_t worker) {
  parallel_run* run = context;
  const uk_plan* plan = &run->op->plan;
  const uintptr_t worker_float_mode = uk_get_float_mode();
  uk_set_float_mode(run->float_mode);
#if defined(UK_NO_THREADS)
  // The application's parallel-for may still use threads, so each worker has a fixed range.
  const size_t share = plan->task_count / plan->worker_count, remainder = plan->task_count % plan->worker_count;
  const size_t first = worker * share + smaller(worker, remainder);
  plan->run_tasks(run->op, run->buffers, first, first + share + (worker < remainder), get_scratch(plan, run->buffers, worker));
#else
  for (size_t first = uk_atomic_load(&run->next_task); first < plan->task_count;) {
    const size_t end = first + larger(1, (plan->task_count - first) / (2 * plan->worker_count));
    if (uk_atomic_compare_exchange(&run->next_task, &first, end)) {
      plan->run_tasks(run->op, run->buffers, first, end, get_scratch(plan, run->buffers, worker));
      first = end;
    }
  }
#endif
  uk_set_float_mode(worker_float_mode);
}

static inline uk_status execute_plan(const uk_operator* op, const uk_buffers* buffers, const uk_parallel* parallel) {
  const uk_plan* plan = &op->plan;
  if (parallel != NULL && parallel->run == NULL) return uk_status_invalid_parameter;
  if (parallel == NULL || plan->worker_count == 1) {
    plan->run_tasks(op, buffers, 0, plan->task_count, get_scratch(plan, buffers, 0));
  } else {
    parallel->run(parallel->user, plan->worker_count, run_worker, &(parallel_run){op, buffers, uk_get_float_mode(), 0});
  }
  if (plan->combine_results != NULL) plan->combine_results(op, buffers);
  return uk_status_success;
}

uk_status uk_run(const uk_operator* op, const uk_parallel* parallel) {
  if (op == NULL) return uk_status_invalid_parameter;
  return op->plan.is_set_up ? execute_plan(op, &op->buffers, parallel) : uk_status_invalid_state;
}

uk_status uk_run_with_tensors(const uk_operator* op, void* const* tensors, void* workspace, const uk_parallel* parallel) {
  const uk_status status = validate_buffers(op, tensors, workspace);
  return status == uk_status_success ? execute_plan(op, &(uk_buffers){tensors, workspace}, parallel) : status;
}

uk_status uk_run_with(const uk_operator* op, const void* input, void* output, void* workspace, const uk_parallel* parallel) {
  return uk_run_with_tensors(op, (void* [UK_MAX_TENSORS]){(void*) input, output}, workspace, parallel);
}
