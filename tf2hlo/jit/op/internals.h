// What the op needs of TensorFlow and its C API lacks. It relies on C++ names and layouts.
#ifndef TF2HLO_INTERNALS_H
#define TF2HLO_INTERNALS_H

#include "table.h"
#include "tensorflow.h"

// Follows `find_tensorflow`. Returns NULL, or the name of what this process lacks.
const char *find_internals(void);

// Whether tf.config.experimental.enable_op_determinism is in force.
bool determinism_is_required(void);
// Likewise for enable_tensor_float_32_execution.
bool tf32_is_allowed(void);

// In another layout, a word that we take for a pointer may be none.
bool is_mapped(const void *pointer);

// TF_AssignVariable takes only an input of the op, and takes the lock itself. These replace the
// tensor of a variable that is locked already.
typedef struct cpp_tensor cpp_tensor;
// The variable at this place among those that were locked. NULL if the layout has changed.
void *locked_variable(const TF_VariableInputLockHolder *, int place);
// An object's own tensor, which has this type and these sizes. NULL if the layout has changed.
cpp_tensor *tensor_inside(void *object, int type, int rank, const int64_t *sizes);
// `other` has these sizes. False, with nothing swapped, if the layout has changed.
bool swap_tensors(cpp_tensor *value, TF_Tensor *other, const int64_t *sizes);

// A tensor of bytes in memory that it does not own, and its inside, or NULL for another layout.
TF_Tensor *view_of_bytes(const void *memory, size_t bytes, cpp_tensor **inside);

// The rest reach a variable without a kernel's context, and know only the tested release's layout.
// This says whether the process has the functions that they need.
bool find_variable_internals(void);

// It starts as zeros.
typedef struct {
  struct cpp_variable *locked;
  struct cpp_buffer *held;
  bool is_exclusive;
} open_variable;

// Never waits, so any order will do. False too if the handle does not own a variable on `device`.
bool try_lock_variable(open_variable *, const void *handle, const char *device, bool is_exclusive);
// False if its value is not of this kind, or if it is to be updated and another tensor shares it.
bool read_locked_variable(open_variable *, const array_spec *, int64_t *sizes, void **data);
void close_variable(open_variable *);

#endif
