// What the op needs of TensorFlow and its C API lacks. Only this relies on C++ names and layouts.
#ifndef TF2HLO_INTERNALS_H
#define TF2HLO_INTERNALS_H

#include "tensorflow.h"

// Follows `find_tensorflow`. Returns NULL, or the name of what this process lacks.
const char *find_internals(void);

// Whether tf.config.experimental.enable_op_determinism is in force.
bool determinism_is_required(void);

// TF_AssignVariable takes only an input of the op, and takes the lock itself. These replace the
// tensor of a variable that is locked already.
typedef struct cpp_tensor cpp_tensor;
// The variable at this place among those that were locked. NULL if the layout has changed.
void *locked_variable(const TF_VariableInputLockHolder *, int place);
// An object's own tensor, which has this type and these sizes. NULL if the layout has changed.
cpp_tensor *tensor_inside(void *object, int type, int rank, const int64_t *sizes);
// `other` has these sizes. False, with nothing swapped, if the layout has changed.
bool swap_tensors(cpp_tensor *value, TF_Tensor *other, const int64_t *sizes);

#endif
