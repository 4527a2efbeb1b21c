// The parts of Python's stable ABI, and of TensorFlow's eager runtime, that a direct call uses.
// Like the op's, they are found in the running process.
#ifndef TF2HLO_PYTHON_H
#define TF2HLO_PYTHON_H

#include <sys/types.h>

#include "tensorflow.h"

typedef struct PyObject PyObject;
typedef struct TFE_TensorHandle TFE_TensorHandle;

typedef struct {
  void *data;
  PyObject *owner;
  ssize_t bytes, item_bytes;
  int is_read_only, rank;
  char *format;
  ssize_t *sizes, *strides, *suboffsets;
  void *internal;
} Py_buffer;

enum { PyBUF_ND = 8 };  // Dense and row-major, with sizes.

#define PYTHON_FUNCTIONS(X)                                                                        \
  X(PyObject *, PyList_New, ssize_t)                                                               \
  X(PyObject *, PyList_GetItem, PyObject *, ssize_t)                                               \
  X(int, PyList_SetItem, PyObject *, ssize_t, PyObject *)                                          \
  X(char *, PyBytes_AsString, PyObject *)                                                          \
  X(const char *, PyCapsule_GetName, PyObject *)                                                   \
  X(void *, PyCapsule_GetPointer, PyObject *, const char *)                                        \
  X(int, PyObject_GetBuffer, PyObject *, Py_buffer *, int)                                         \
  X(void, PyBuffer_Release, Py_buffer *)                                                           \
  X(void, PyErr_Clear, void)                                                                       \
  X(PyObject *, PyErr_NoMemory, void)                                                              \
  X(void *, PyEval_SaveThread, void)                                                               \
  X(void, PyEval_RestoreThread, void *)                                                            \
  X(PyObject *, Py_BuildValue, const char *, ...)                                                  \
  X(void, Py_DecRef, PyObject *)                                                                   \
  X(void *, TFE_ContextGetExecutorForThread, void *context)                                        \
  X(bool, TFE_ExecutorIsAsync, void *)                                                             \
  X(void, TFE_DeleteExecutor, void *)                                                              \
  X(const char *, TFE_TensorHandleBackingDeviceName, TFE_TensorHandle *, TF_Status *)              \
  X(TF_Tensor *, TFE_TensorHandleResolve, TFE_TensorHandle *, TF_Status *)                         \
  X(TFE_TensorHandle *, TFE_NewTensorHandle, const TF_Tensor *, TF_Status *)                       \
  X(bool, _Z22EagerTensor_CheckExactPK7_object, PyObject *)                                        \
  X(TFE_TensorHandle *, _Z18EagerTensor_HandlePK7_object, PyObject *)                              \
  X(PyObject *, _Z21EagerTensorFromHandleP16TFE_TensorHandleb, TFE_TensorHandle *, bool is_packed)

#define EagerTensor_CheckExact _Z22EagerTensor_CheckExactPK7_object
#define EagerTensor_Handle _Z18EagerTensor_HandlePK7_object
#define EagerTensorFromHandle _Z21EagerTensorFromHandleP16TFE_TensorHandleb

#endif
