// An eager call that runs an executable without TensorFlow's dispatch of an op, which costs more
// than a small model does. It declines, before it has changed anything, whatever is not ordinary:
// another device, a variable that is locked, or one whose buffer must be copied before an update.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "arrays.h"
#include "float_mode.h"
#include "internals.h"
#include "python.h"

#define HOST "/job:localhost/replica:0/task:0/device:CPU:0"

static struct {
  PYTHON_FUNCTIONS(TF_DECLARE)
} py;

typedef struct {
  open_variable variable;
  void *copy;  // Of a NumPy array, which another thread could change under the run's checks.
} operand;

// `module` is the file of a Python extension of TensorFlow's that is loaded already.
TF2HLO_EXPORT bool tf2hlo_op_find_direct(const char *module) {
  void *library = dlopen(module, RTLD_NOW | RTLD_NOLOAD);
#define FIND(result, name, ...) \
  if (!(py.name = dlsym(RTLD_DEFAULT, #name)) && !(py.name = dlsym(library, #name))) return false;
  PYTHON_FUNCTIONS(FIND)
  return find_variable_internals();
}

// Then earlier ops may not have run yet.
static bool is_asynchronous(PyObject *context) {
  void *handle = py.PyCapsule_GetPointer(context, py.PyCapsule_GetName(context));
  void *executor = py.TFE_ContextGetExecutorForThread(handle);
  const bool is_async = py.TFE_ExecutorIsAsync(executor);
  py.TFE_DeleteExecutor(executor);
  return is_async;
}

static bool open_array(PyObject *array, const array_spec *spec, operand *o, int64_t *sizes) {
  Py_buffer view;
  if (py.PyObject_GetBuffer(array, &view, PyBUF_ND)) return py.PyErr_Clear(), false;
  if (view.rank == spec->rank && (size_t)view.item_bytes == tf.DataTypeSize(spec->type) &&
      (o->copy = aligned_alloc(64, (view.bytes + 64) & -64))) {
    memcpy(o->copy, view.data, view.bytes);
    for (int axis = 0; axis < view.rank; axis++) sizes[axis] = view.sizes[axis];
  }
  py.PyBuffer_Release(&view);
  return o->copy;
}

static bool open_operand(PyObject *given, const array_spec *spec, bool is_exclusive, operand *o,
                         int64_t *sizes, void **data, TF_Status *status) {
  if (!py.EagerTensor_CheckExact(given))
    return !spec->aliased && open_array(given, spec, o, sizes) && (*data = o->copy);
  TFE_TensorHandle *handle = py.EagerTensor_Handle(given);
  const char *device = py.TFE_TensorHandleBackingDeviceName(handle, status);
  if (!device || strcmp(device, HOST)) return false;
  // The handle keeps the data alive.
  TF_Tensor *tensor = py.TFE_TensorHandleResolve(handle, status);
  if (!tensor) return false;
  const int type = tf.TensorType(tensor), rank = tf.NumDims(tensor);
  const bool is_variable = type == TF_RESOURCE && !rank;
  const bool fits = is_variable || (!spec->aliased && type == spec->type && rank == spec->rank);
  for (int axis = 0; fits && axis < rank; axis++) sizes[axis] = tf.Dim(tensor, axis);
  if (fits) *data = tf.TensorData(tensor);
  tf.DeleteTensor(tensor);
  if (!is_variable) return fits;
  return try_lock_variable(&o->variable, *data, HOST, is_exclusive) &&
         read_locked_variable(&o->variable, spec, sizes, data);
}

static PyObject *eager_tensor(TF_Tensor *tensor, TF_Status *status) {
  TFE_TensorHandle *handle = tensor ? py.TFE_NewTensorHandle(tensor, status) : NULL;
  if (tensor) tf.DeleteTensor(tensor);
  return handle ? py.EagerTensorFromHandle(handle, false) : py.PyErr_NoMemory();
}

static PyObject *outputs_of(const executable *e, const tf2hlo_call *call, TF_Status *status) {
  PyObject *outputs = py.PyList_New(plain_result_count(e));
  const int64_t *sizes = call->output_sizes;
  for (int i = 0, next = 0; i < e->result_count; sizes += e->results[i++].rank) {
    if (e->results[i].aliased) continue;
    if (!outputs) {
      e->release(call->outputs[i]);
      continue;
    }
    TF_Tensor *result = host_result(e, i, e->results[i].type, call->outputs[i], sizes);
    PyObject *output = eager_tensor(result, status);
    if (output) {
      py.PyList_SetItem(outputs, next++, output);
    } else {
      py.Py_DecRef(outputs);
      outputs = NULL;
    }
  }
  return outputs;
}

// In the floating-point mode that TensorFlow gives a kernel.
static int run(const executable *e, tf2hlo_call *call) {
  const uint64_t mode = float_mode();
  set_float_mode((mode & ~(uint64_t)ROUNDING_BITS) | FLUSHES_DENORMALS);
  const int code = e->run(e->program, call);
  set_float_mode(mode);
  return code;
}

static PyObject *call_with(const executable *e, PyObject *given, TF_Status *status) {
  const size_t count = e->input_count, ranks = total_rank(e->parameters, count);
  const size_t size_count = ranks + total_rank(e->results, e->result_count);
  int64_t *sizes = calloc(1, (size_count + 1) * sizeof *sizes + count * sizeof(operand) +
                                 (count + e->result_count) * sizeof(void *));
  if (!sizes) return py.PyErr_NoMemory();
  operand *operands = (operand *)(sizes + size_count);
  void **buffers = (void **)(operands + count);
  bool updates = false, is_open = true;
  for (size_t i = 0; i < count; i++) updates |= e->parameters[i].aliased;
  for (size_t i = 0, at = 0; is_open && i < count; at += e->parameters[i++].rank)
    is_open = open_operand(py.PyList_GetItem(given, i), &e->parameters[i], updates, &operands[i],
                           sizes + at, &buffers[i], status);

  tf2hlo_call call;  // Its message is long, and is read only after a failure.
  memcpy(&call, &(tf2hlo_call){buffers, sizes, buffers + count, sizes + ranks, e->threads},
         offsetof(tf2hlo_call, message));
  void *thread = py.PyEval_SaveThread();
  const int code = is_open ? run(e, &call) : 0;
  for (size_t i = 0; i < count; i++) {
    close_variable(&operands[i].variable);
    free(operands[i].copy);
  }
  py.PyEval_RestoreThread(thread);
  PyObject *answer = !is_open ? py.Py_BuildValue("")
                     : code   ? py.Py_BuildValue("(iy)", code, call.message)
                              : outputs_of(e, &call, status);
  free(sizes);
  return answer;
}

// For an executable on the host that has no states and resizes no variable. Gives the list of its
// outputs, or a status code and a message, or None if the op has to make this call.
TF2HLO_EXPORT PyObject *tf2hlo_op_call_directly(PyObject *key, PyObject *operands,
                                                PyObject *context) {
  executable *e = is_asynchronous(context) ? NULL : tf2hlo_op_acquire(py.PyBytes_AsString(key));
  if (!e) return py.Py_BuildValue("");
  TF_Status *status = tf.NewStatus();
  PyObject *answer = call_with(e, operands, status);
  tf.DeleteStatus(status);
  let_go(e);
  return answer;
}
