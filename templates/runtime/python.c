// A planned numpy call as one C call: encode the arguments as a key, look up the plan, run it.
// It declares the few stable-ABI functions that it uses, so it compiles without Python's headers.
#include "runtime/operator.h"

typedef struct PyObject PyObject;
extern PyObject PyBool_Type, PyLong_Type, PyFloat_Type, PyUnicode_Type, PyTuple_Type, PyList_Type, PyType_Type;
extern PyObject _Py_NoneStruct, _Py_EllipsisObject, *PyExc_RuntimeError;
PyObject* PyErr_Format(PyObject*, const char*, ...);
PyObject *Py_TYPE(PyObject*), *Py_NewRef(PyObject*), *PyErr_NoMemory(void), *PyErr_Occurred(void), *PyTuple_New(ptrdiff_t);
PyObject *PyTuple_GetItem(PyObject*, ptrdiff_t), *PySequence_GetItem(PyObject*, ptrdiff_t);
PyObject *PyBytes_FromStringAndSize(const void*, ptrdiff_t), *PyObject_CallMethod(PyObject*, const char*, const char*, ...);
PyObject *PyObject_Vectorcall(PyObject*, PyObject* const*, size_t, PyObject*);
int PyDict_GetItemRef(PyObject*, PyObject*, PyObject**), PyTuple_SetItem(PyObject*, ptrdiff_t, PyObject*);
int PyType_IsSubtype(PyObject*, PyObject*);
void Py_DecRef(PyObject*), PyErr_Clear(void), PyEval_RestoreThread(void*), *PyEval_SaveThread(void), *PyLong_AsVoidPtr(PyObject*);
long long PyLong_AsLongLongAndOverflow(PyObject*, int*);
double PyFloat_AsDouble(PyObject*);
ptrdiff_t PySequence_Size(PyObject*);
const char* PyUnicode_AsUTF8AndSize(PyObject*, ptrdiff_t*);

#define NONE (&_Py_NoneStruct)
#define ALIGNED_AND_WRITEABLE 0x500
#define MAX_KEY_WORDS 512
#define MAX_OPTION_DEPTH 4
#define MAX_ARGUMENTS 256

// The fields after the object header of an ndarray, and of a dtype. They are part of numpy's ABI.
typedef struct {
  char* data;
  int rank;
  const intptr_t *shape, *strides;
  const void *base, *dtype;
  int flags;
} ndarray;

typedef struct {
  const void* scalar_type;
  char kind, code, byte_order;
} dtype_fields;

// The fields of a plan's descriptor (ukgen/runtime/plan.py) and of a function's context (function.py).
enum { RUN, OPERATOR, POOL, WORKSPACE_BYTES, TENSORS };
enum { SPAN_BYTES, IS_OUTPUT, ALLOWED_ALIASES, TENSOR_FIELD_COUNT };
enum { PLANS, CREATE_PLAN, CALL_WITH_COPIES, TENSOR_COUNT };

// Set once by Python.
struct {
  PyObject *array_type, *dtype_type, *real_type;
  size_t header_bytes;
} uk_numpy;

typedef struct {
  size_t count;
  uint64_t words[MAX_KEY_WORDS];
} plan_key;

static const ndarray* get_array(PyObject* object) { return (const ndarray*) (const void*) ((char*) object + uk_numpy.header_bytes); }

static bool append_word(plan_key* key, uint64_t word) { return key->count < MAX_KEY_WORDS && (key->words[key->count++] = word, true); }

static bool append_tensor(plan_key* key, PyObject* object) {
  PyObject* type = Py_TYPE(object);
  if (type != uk_numpy.array_type) {
    // A plan serves any value of a number.
    const bool is_number = type == &PyFloat_Type || type == &PyLong_Type || (object != NONE && PyType_IsSubtype(type, uk_numpy.real_type));
    return (is_number || object == NONE) && append_word(key, is_number);
  }
  const ndarray* array = get_array(object);
  // Equal dtypes may be different objects, as after unpickling.
  const dtype_fields* dtype = (const void*) ((const char*) array->dtype + uk_numpy.header_bytes);
  const bool is_numeric = dtype->kind == 'f' || dtype->kind == 'i' || dtype->kind == 'u';
  bool fits = append_word(key, (uintptr_t) (is_numeric ? dtype->scalar_type : array->dtype)) &&
              append_word(key, (uint64_t) (array->rank | (array->flags & ALIGNED_AND_WRITEABLE) | dtype->byte_order << 16));
  for (int i = 0; i < array->rank; i++) fits = append_word(key, (uint64_t) array->shape[i]) && append_word(key, (uint64_t) array->strides[i]);
  return fits;
}

// The type is part of the key, so a plan for (2, 2) does not accept (2.0, 2.0). False if the value has no key.
static bool append_option(plan_key* key, PyObject* object, int depth) {
  PyObject* type = Py_TYPE(object);
  if (object == NONE || object == &_Py_EllipsisObject || type == &PyBool_Type) return append_word(key, (uintptr_t) object);
  if (depth > MAX_OPTION_DEPTH || !append_word(key, (uintptr_t) type)) return false;
  int overflow = 0;
  if (type == &PyLong_Type) return append_word(key, (uint64_t) PyLong_AsLongLongAndOverflow(object, &overflow)) && !overflow;
  if (type == &PyFloat_Type) return append_word(key, (union { double real; uint64_t bits; }){PyFloat_AsDouble(object)}.bits);
  ptrdiff_t length = 0;
  const char* text = type == &PyUnicode_Type ? PyUnicode_AsUTF8AndSize(object, &length) : NULL;
  const bool is_sequence = type == &PyTuple_Type || type == &PyList_Type;
  if (text == NULL && !is_sequence && (PyType_IsSubtype(type, &PyType_Type) || PyType_IsSubtype(type, uk_numpy.dtype_type))) {
    return append_word(key, (uintptr_t) object);  // The plan keeps it alive.
  }
  const ndarray* array = type == uk_numpy.array_type ? get_array(object) : NULL;
  if (array && (array->rank > 2 || (array->rank > 0 && array->shape[0] > 2))) return false;  // No option is longer than a pair.
  // numpy's arrays and scalars count as the one value that tolist() gives.
  length = text ? length : is_sequence ? PySequence_Size(object) : 1;
  bool has_key = append_word(key, (uint64_t) length);
  for (ptrdiff_t i = 0; has_key && i < length; i++) {
    PyObject* item = text ? NULL : is_sequence ? PySequence_GetItem(object, i) : PyObject_CallMethod(object, "tolist", NULL);
    has_key = text ? append_word(key, (uint8_t) text[i]) : item && append_option(key, item, depth + 1);
    Py_DecRef(item);
  }
  return has_key;
}

// The plan, or None if the arrays must be copied first. Null after an exception.
static PyObject* find_plan(PyObject* context, PyObject* const* arguments, size_t count, size_t tensor_count) {
  plan_key key;
  bool has_key = (key.count = 0, true);
  for (size_t i = 0; has_key && i < count; i++) has_key = i < tensor_count ? append_tensor(&key, arguments[i]) : append_option(&key, arguments[i], 0);
  if (!has_key) PyErr_Clear();
  PyObject *plan = NULL, *keyed[MAX_ARGUMENTS + 1];
  keyed[0] = has_key ? PyBytes_FromStringAndSize(key.words, (ptrdiff_t) (key.count * sizeof(uint64_t))) : Py_NewRef(NONE);
  if (keyed[0] != NULL && PyDict_GetItemRef(PyTuple_GetItem(context, PLANS), keyed[0], &plan) == 0) {
    uk_copy_bytes(keyed + 1, arguments, count * sizeof(PyObject*));
    plan = PyObject_Vectorcall(PyTuple_GetItem(context, CREATE_PLAN), keyed, count + 1, NULL);
  }
  Py_DecRef(keyed[0]);
  return plan;
}

static bool has_overlap(const uintptr_t* fields, void* const* data, size_t count) {
  for (size_t i = 0; i < count; i++) {
    const uintptr_t* output = fields + i * TENSOR_FIELD_COUNT;
    for (size_t j = 0; output[IS_OUTPUT] && j < count; j++) {
      const uintptr_t start = (uintptr_t) data[i], other = (uintptr_t) data[j];
      const bool is_allowed = j == i || (output[ALLOWED_ALIASES] >> j & 1 && start == other);
      if (!is_allowed && start < other + fields[j * TENSOR_FIELD_COUNT + SPAN_BYTES] && other < start + output[SPAN_BYTES]) return true;
    }
  }
  return false;
}

// One workspace is kept between calls, after a header that holds its size. False after an exception.
static bool run_operator(const uintptr_t* descriptor, void* const* data) {
  static size_t* idle_workspace;
  size_t* workspace = uk_atomic_exchange(&idle_workspace, NULL);
  if (workspace == NULL || *workspace < descriptor[WORKSPACE_BYTES]) {
    uk_free_aligned(workspace);
    if ((workspace = uk_allocate_aligned(UK_ALIGNMENT + descriptor[WORKSPACE_BYTES])) == NULL) return PyErr_NoMemory();
    *workspace = descriptor[WORKSPACE_BYTES];
  }
  void* thread_state = PyEval_SaveThread();
  __typeof__(uk_run_with_tensors)* run = (__typeof__(run)) descriptor[RUN];
  const uk_status status = run((void*) descriptor[OPERATOR], data, (char*) workspace + UK_ALIGNMENT, (void*) descriptor[POOL]);
  PyEval_RestoreThread(thread_state);
  uk_free_aligned(uk_atomic_exchange(&idle_workspace, workspace));
  return status == uk_status_success || PyErr_Format(PyExc_RuntimeError, "the planned operator returned status %d", (int) status);
}

// `plan` starts with its descriptor's address, then a function that allocates each output. Returns the
// outputs; None if tensors overlap; or null after an exception.
static PyObject* run_plan(PyObject* plan, PyObject* const* arguments, size_t tensor_count) {
  const uintptr_t* descriptor = PyLong_AsVoidPtr(PyTuple_GetItem(plan, 0));
  PyObject *outputs[UK_MAX_TENSORS], *result = NULL;
  void* data[UK_MAX_TENSORS];
  float numbers[UK_MAX_TENSORS];
  ptrdiff_t output_count = 0;
  for (size_t i = 0; i < tensor_count; i++) {
    PyObject* array = arguments[i];
    if (descriptor[TENSORS + i * TENSOR_FIELD_COUNT + IS_OUTPUT]) {
      array = array == NONE ? PyObject_Vectorcall(PyTuple_GetItem(PyTuple_GetItem(plan, 1), output_count), NULL, 0, NULL) : Py_NewRef(array);
      if ((outputs[output_count++] = array) == NULL) goto release_outputs;
    }
    // numpy calls an empty array aligned, whatever its address.
    static _Alignas(UK_ALIGNMENT) char no_elements;
    if (Py_TYPE(array) == uk_numpy.array_type) {
      data[i] = descriptor[TENSORS + i * TENSOR_FIELD_COUNT + SPAN_BYTES] ? get_array(array)->data : &no_elements;
    } else if (array == NONE) {
      data[i] = NULL;
    } else {
      numbers[i] = (float) PyFloat_AsDouble(array), data[i] = &numbers[i];
      if (numbers[i] == -1 && PyErr_Occurred()) goto release_outputs;
    }
  }
  if (has_overlap(descriptor + TENSORS, data, tensor_count)) result = Py_NewRef(NONE);
  else if (!descriptor[OPERATOR] || run_operator(descriptor, data)) result = output_count == 1 ? Py_NewRef(outputs[0]) : PyTuple_New(output_count);
  for (ptrdiff_t i = 0; result && result != NONE && output_count > 1 && i < output_count; i++) PyTuple_SetItem(result, i, Py_NewRef(outputs[i]));
release_outputs:
  while (output_count > 0) Py_DecRef(outputs[--output_count]);
  return result;
}

// `arguments` has the tensors, with None for an output to allocate, and then the options.
static PyObject* call_function(PyObject* context, PyObject* const* arguments, ptrdiff_t count) {
  const size_t tensor_count = (uintptr_t) PyLong_AsVoidPtr(PyTuple_GetItem(context, TENSOR_COUNT));
  PyObject* plan = find_plan(context, arguments, (size_t) count, tensor_count);
  PyObject* result = plan == NULL ? NULL : plan == NONE ? Py_NewRef(NONE) : run_plan(plan, arguments, tensor_count);
  Py_DecRef(plan);
  if (result != NONE) return result;
  Py_DecRef(result);
  return PyObject_Vectorcall(PyTuple_GetItem(context, CALL_WITH_COPIES), arguments, (size_t) count, NULL);
}

// Unlike the public reshape functions, this takes a stride of 0 for a dense axis.
uk_status uk_reshape_any(uk_operator* op, const size_t* sizes, size_t max_threads, size_t* workspace_bytes) {
  uk_reshaped reshaped = {0};
  const uk_status status = op->variant->reshape(op, sizes, max_threads, &reshaped);
  *workspace_bytes = reshaped.workspace_bytes;
  return status;
}

// A PyMethodDef with METH_FASTCALL.
struct {
  const char* name;
  PyObject* (*function)(PyObject*, PyObject* const*, ptrdiff_t);
  int flags;
  const char* doc;
} uk_method = {"call_function", call_function, 0x80, NULL};
