// Operators. Each is created, reshaped for its sizes, set up with its pointers, run, and deleted.
// Reshape and setup may be called again at any time. A refused call changes and writes nothing.

typedef enum uk_status {
  uk_status_success = 0,
  uk_status_invalid_parameter = 1,
  uk_status_invalid_state = 2,
  // The library holds no kernel for this on this CPU, as after exporting only some of them.
  uk_status_unsupported_hardware = 3,
  uk_status_out_of_memory = 4
} uk_status;

const char* uk_status_name(uk_status status);

typedef enum uk_datatype { UK_F32 = 1, UK_F16 = 2, UK_BF16 = 3, UK_QU8 = 4, UK_QS8 = 5 } uk_datatype;

// A stored q represents (q - zero_point) * scale.
typedef struct uk_quantization {
  float scale;
  int32_t zero_point;
} uk_quantization;

typedef struct uk_format {
  uk_datatype datatype;
  // Read for UK_QU8 and UK_QS8 only.
  uk_quantization input, output;
  // The clamp, in the output's stored values.
  float min, max;
} uk_format;

// Scales of 1, zero points of 0, and no clamp.
uk_format uk_default_format(uk_datatype datatype);

// GELU is x * P(X <= x) for a standard normal X; GELU_TANH is its tanh approximation.
typedef enum uk_activation {
  UK_ACTIVATION_NONE = 0,
  UK_ACTIVATION_RELU = 1,
  UK_ACTIVATION_GELU = 2,
  UK_ACTIVATION_GELU_TANH = 3,
  UK_ACTIVATION_SILU = 4,
  UK_ACTIVATION_HARD_SWISH = 5,
  UK_ACTIVATION_SIGMOID = 6,
  UK_ACTIVATION_TANH = 7
} uk_activation;

// Each size is below 2^31.
typedef struct uk_window {
  size_t height, width;
  size_t stride_height, stride_width;
  size_t dilation_height, dilation_width;
  size_t padding_top, padding_bottom, padding_left, padding_right;
  // Pads as TensorFlow's SAME does. The four paddings must then be 0.
  bool same_padding;
  bool ceil_mode;
  bool count_include_pad;
} uk_window;

// Strides equal to the window, no dilation and no padding.
uk_window uk_default_window(size_t height, size_t width);

// A tensor of up to 8 axes. Strides are in elements, and an input's may be 0. A rank of 0 is one element.
typedef struct uk_tensor_layout {
  size_t rank, shape[8], strides[8];
} uk_tensor_layout;

// The last axis is contiguous. With a rank above 8, reshape refuses the result.
uk_tensor_layout uk_dense_layout(size_t rank, const size_t* shape);

// Threads.

typedef void uk_task(void* context, size_t index);

// `run` calls task(context, i) once for each i below `count`, on any threads, and returns when all
// have returned.
typedef struct uk_parallel {
  void (*run)(void* user, size_t count, uk_task* task, void* context);
  void* user;
} uk_parallel;

// A pool of 1 to 1024 threads, the caller's among them. It keeps working in a forked child. Any
// thread may use it; while it is busy, other callers run their tasks serially. Tasks run in the
// caller's floating-point mode, and pool threads block asynchronous signals.
uk_status uk_create_thread_pool(size_t threads, uk_parallel** pool);
void uk_delete_thread_pool(uk_parallel* pool);

// The life cycle.

typedef struct uk_operator uk_operator;

typedef struct uk_reshaped {
  // 1 for operators without a window.
  size_t output_height, output_width;
  size_t workspace_bytes, workspace_alignment;
} uk_reshaped;

// For operators with one input and one output. Tensors must not share elements, unless the operator
// says that they may. `workspace` may be null if it needs no bytes.
uk_status uk_setup(uk_operator* op, const void* input, void* output, void* workspace);

// For any operator: `tensors` has a pointer for each tensor, in the operator's order.
uk_status uk_setup_tensors(uk_operator* op, void* const* tensors, void* workspace);

// Allocates nothing. A null `parallel` runs on the calling thread. The result has the same bits on
// any number of threads.
uk_status uk_run(const uk_operator* op, const uk_parallel* parallel);

// Setup and run in one, leaving the operator unchanged: threads with a workspace each may share it.
uk_status uk_run_with(const uk_operator* op, const void* input, void* output, void* workspace,
                      const uk_parallel* parallel);
uk_status uk_run_with_tensors(const uk_operator* op, void* const* tensors, void* workspace,
                              const uk_parallel* parallel);

// One size of one tensor after the last reshape; 0 if there is no such tensor or axis.
size_t uk_get_size(const uk_operator* op, size_t tensor, size_t axis);

// Writes the weights that the operator was created with, from its packed copy.
uk_status uk_copy_weights(const uk_operator* op, void* weights);

// The kernel that the last reshape chose, or null before one.
const char* uk_kernel_name(const uk_operator* op);

// An independent copy. Packed weights are shared, and freed with the last operator that uses them.
uk_status uk_clone(const uk_operator* op, uk_operator** copy);

void uk_delete(uk_operator* op);
