// Turns the op's inputs, tensors and variables alike, into the buffers that a program runs on.
#ifndef TF2HLO_ARGUMENTS_H
#define TF2HLO_ARGUMENTS_H

#include <stdatomic.h>

#include "arrays.h"
#include "device.h"
#include "internals.h"
#include "table.h"
#include "tensorflow.h"

typedef struct {
  int64_t *sizes;
  size_t bytes;
  bool is_variable;
  TF_Tensor *held;      // Keeps the buffer alive, where no lock does.
  TF_Tensor *replaced;  // The variable's former buffer, if TensorFlow copied it.
  TF_Tensor *staged;    // The copy that the run gets, if it cannot use the buffer.
  cpp_tensor *value;    // The variable's own tensor, if a result may replace it.
} argument;

typedef struct {
  TF_OpKernelContext *context;
  TF_Status *status;
  const executable *executable;
  atomic_uchar *copies;  // How often TensorFlow has copied each input for this kernel.
  int first_snapshot;    // The output that takes the first argument's former value, or -1.
  device *device;

  // With room for each parameter.
  argument *arguments;
  void **buffers;
  int *variables;

  int variable_count;
  bool exclusive;
  TF_VariableInputLockHolder *locks;
} frame;

// Locks the variables, and fills in the inputs' buffers and sizes.
bool open_arguments(frame *);
// Gives a variable that is still locked a result of the run, which has these sizes.
void assign_variable(frame *, int input, const TF_Tensor *result, const int64_t *sizes);
// Follows `open_arguments`, whether or not that succeeded.
void close_arguments(frame *);
// Copies a parameter's present value to its snapshot output.
bool copy_snapshot(frame *, int parameter);

#endif
