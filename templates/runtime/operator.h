// The interface between generated operators, schedules and the life cycle. A generated operator's
// struct starts with its schedule's, which starts with a uk_operator.
#ifndef UK_OPERATOR_H
#define UK_OPERATOR_H

#include "runtime/platform.h"
// By its full name, since a project may override "sizes.h".
#include "common/sizes.h"
#include "ukgen/runtime.h"

#define UK_MAX_THREADS 1024
#define UK_MAX_TENSORS 32
#define UK_MAX_RANK 8
// Schedules split large work into about this many tasks.
#define UK_TARGET_TASK_COUNT 16

// Operators give `strides` in elements, or 0 for a dense axis. uk_layout_tensors makes them bytes.
typedef uk_tensor_layout uk_tensor;

typedef void uk_any_function(void);

typedef struct {
  uk_any_function* kernel;  // Null if none accepts the arguments.
  const char* name;
  size_t scratch_bytes;
} uk_kernel_choice;

// The kernel of the role NAME has the index UK_NAME_KERNEL. A schedule numbers its own from UK_FIRST_OWN_ROLE.
enum { UK_MAIN_KERNEL, UK_SUM_KERNEL, UK_NARROW_KERNEL, UK_PACK_KERNEL, UK_FIRST_OWN_ROLE, UK_ROLE_COUNT = 20 };
typedef int uk_kernel_role;

typedef struct {
  void* const* tensors;
  char* shared;  // The start of the workspace. Each worker's scratch follows it.
} uk_buffers;

typedef void uk_task_runner(const uk_operator*, const uk_buffers*, size_t first, size_t end, void* scratch);

// One datatype of one operator. `arguments` points to the struct that the schedule defines for the role.
typedef struct {
  uk_any_function* public_reshape;  // Identifies the operators that this function accepts.
  uk_status (*reshape)(uk_operator*, const size_t* sizes, size_t max_threads, uk_reshaped*);
  size_t operator_bytes, tensors_offset, tensor_count;
  // Bit masks. Reduced and scalar tensors, and the bits that stand for a null one, are for the schedule `elementwise`.
  uint32_t output_tensors, optional_tensors, reduced_tensors, scalar_tensors;
  const uint64_t* default_values;
  uint16_t element_bytes[UK_MAX_TENSORS], alignments[UK_MAX_TENSORS];
  struct {
    uk_kernel_choice (*choose)(uk_operator*, void* arguments);
    void (*call)(const uk_operator*, uk_any_function* kernel, const void* arguments, void* scratch);
  } kernels[UK_ROLE_COUNT];  // Null for a role that the variant lacks.
  // For the schedule `rows`: one kernel call, without the indirection that a 50 ns call would notice.
  uk_task_runner* run_all_rows;
} uk_variant;

// Packed weights, which start UK_ALIGNMENT bytes after this header.
typedef struct {
  size_t reference_count;
  void (*unpack)(const uk_operator*, void* weights);
} uk_constants;

// What a schedule decides at reshape. Task boundaries that affect rounding depend on the shape alone.
typedef struct {
  uk_kernel_choice choice;
  size_t task_count, worker_count;
  uk_task_runner* run_tasks;
  void (*combine_results)(const uk_operator*, const uk_buffers*);  // Optional; runs after all tasks.
  size_t shared_bytes, scratch_bytes;
  double cost;  // Approximately the bytes moved.
  size_t output_height, output_width;
  uint32_t nullable_tensors, unsupported_tensors;  // Bit masks of those that may, and that must, be null.
  bool is_set_up;
} uk_plan;

struct uk_operator {
  const uk_variant* variant;
  uk_plan plan;
  uk_isas isas;  // Fixed once there are constants, since their layout depends on the kernel.
  uk_constants* constants;
  uk_buffers buffers;  // From setup. It points to `tensors`.
  void* tensors[UK_MAX_TENSORS];
};

static inline const uk_tensor* uk_get_tensors(const uk_operator* op) {
  return (const uk_tensor*) (const void*) ((const char*) op + op->variant->tensors_offset);
}

static inline uk_kernel_choice uk_choose_kernel(uk_operator* op, uk_kernel_role role, void* arguments) {
  return op->variant->kernels[role].choose(op, arguments);
}

static inline void uk_call_kernel(const uk_operator* op, uk_kernel_role role, const uk_kernel_choice* choice,
                                  const void* arguments, void* scratch) {
  op->variant->kernels[role].call(op, choice->kernel, arguments, scratch);
}

// Saturates at a size that can be rounded up, and that uk_finish_plan refuses.
static inline size_t uk_add_sizes(size_t a, size_t b) { return smaller(smaller(a, PTRDIFF_MAX) + smaller(b, PTRDIFF_MAX), PTRDIFF_MAX); }

static inline bool uk_is_quantized(uk_datatype type) { return type == UK_QU8 || type == UK_QS8; }

// True for every datatype that is not quantized.
UK_INTERNAL bool uk_is_valid_quantization(uk_datatype type, uk_quantization quantization);
// Also narrows an integer clamp to values that the datatype holds.
UK_INTERNAL bool uk_validate_format(uk_format* format);
UK_INTERNAL bool uk_validate_window(const uk_window* window);

// Resets the plan. False if a stride is shorter than the axes inside it, or a tensor's size overflows.
UK_INTERNAL bool uk_layout_tensors(uk_operator* op, uk_tensor* tensors);
// Likewise for a schedule with layouts, which `words` holds. False also if an output's elements could overlap.
UK_INTERNAL bool uk_read_layouts(uk_operator* op, const size_t* words, uk_tensor* tensors);
// Reshapes with the scalar sizes followed by the layouts. That of an optional tensor may be null.
UK_INTERNAL uk_status uk_reshape_layouts(uk_operator* op, const size_t* sizes, size_t size_count, const uk_tensor_layout* const* layouts,
                                         size_t max_threads, uk_reshaped* reshaped);
// Sets the worker count and reports the workspace.
UK_INTERNAL uk_status uk_finish_plan(uk_plan* plan, size_t max_threads, uk_reshaped* reshaped);

#endif
