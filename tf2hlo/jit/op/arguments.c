// The C API has two ways to reach a variable's buffer, and neither is a plain read.
//
// Dense access copies the buffer first if a tensor shares it, or if TensorFlow has ever gathered
// from the variable. Sparse access never copies twice, but makes TensorFlow's own reads copy from
// then on. So access is dense until a variable has been copied repeatedly, and sparse afterwards.
#include "arguments.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
  TOLERATED_COPIES = 2,  // One is common: the initial value still shares the buffer.
  CHEAP_COPY_BYTES = 1 << 16,
};

// Access may replace a variable's buffer, even under a shared lock, so readers take turns at it.
// This is taken after the variables' locks, and is not held during a run.
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local TF_Tensor *last_copied;
static _Thread_local frame *opening;  // TensorFlow's callbacks take no argument of ours.
static atomic_uint resizes;           // How often any variable has been given other sizes.

static void copy_buffer(TF_OpKernelContext *context, TF_Tensor *source, TF_Tensor *destination) {
  (void)context;
  size_t bytes = tf.TensorByteSize(source);
  // Elements that are no plain bytes, such as strings, have no size and cannot be copied here.
  if (bytes && tf.DataTypeSize(tf.TensorType(source)))
    copy_bytes(opening->device, WITHIN, tf.TensorData(destination), tf.TensorData(source), bytes);
  tf.DeleteTensor(destination);
  if (last_copied) tf.DeleteTensor(last_copied);
  last_copied = source;
}

static void copy_in_turn(TF_OpKernelContext *context, TF_Tensor *source, TF_Tensor *destination) {
  pthread_mutex_lock(&turn);
  copy_buffer(context, source, destination);
}

static TF_Tensor *take_copied(void) {
  TF_Tensor *source = last_copied;
  last_copied = NULL;
  return source;
}

static bool is_sparse(const frame *f, int i) {
  return atomic_load_explicit(&f->copies[i], memory_order_relaxed) >= TOLERATED_COPIES;
}

static TF_Tensor *variable_tensor(frame *f, int i, bool sparse) {
  TF_Tensor *tensor = NULL;
  tf.GetInputTensorFromVariable(f->context, i, true, false, sparse, copy_buffer, &tensor,
                                f->status);
  return tensor;
}

static bool describe(frame *f, int i, const TF_Tensor *tensor) {
  const array_spec *spec = &f->executable->parameters[i];
  argument *a = &f->arguments[i];
  int type = storage_type(tf.TensorType(tensor)), rank = tf.NumDims(tensor);
  if (rank != spec->rank && a->is_variable && rank == 1 && tf.Dim(tensor, 0) == 0)
    return fail(f->status, TF_FAILED_PRECONDITION, "the variable at input %d has no value", i);
  if (type != spec->type || rank != spec->rank)
    return fail(f->status, TF_INVALID_ARGUMENT,
                "input %d has type %d and rank %d, but was compiled for type %d and rank %d", i,
                type, rank, spec->type, spec->rank);
  for (int axis = 0; axis < rank; axis++) a->sizes[axis] = tf.Dim(tensor, axis);
  a->bytes = tf.TensorByteSize(tensor);
  f->buffers[i] = tf.TensorData(tensor);
  return true;
}

bool copy_snapshot(frame *f, int parameter) {
  const array_spec *spec = &f->executable->parameters[parameter];
  const argument *a = &f->arguments[parameter];
  TF_Tensor *copy = tf.AllocateOutput(f->context, f->first_snapshot + parameter, spec->type,
                                      a->sizes, spec->rank, a->bytes, f->status);
  if (!copy) return false;
  const bool is_state = parameter >= f->executable->input_count;
  copy_bytes(f->device, is_state ? from_program(f->device) : WITHIN, tf.TensorData(copy),
             f->buffers[parameter], a->bytes);
  tf.DeleteTensor(copy);
  return copies_succeeded(f->device, f->status);
}

static bool snapshot(frame *f, int i, const TF_Tensor *tensor, bool may_share) {
  if (f->first_snapshot < 0) return true;
  if (!may_share || tf.TensorType(tensor) != f->executable->parameters[i].type)
    return copy_snapshot(f, i);
  tf.SetOutput(f->context, f->first_snapshot + i, tensor, f->status);
  return tf.GetCode(f->status) == TF_OK;
}

static bool open_tensor(frame *f, int i) {
  if (f->executable->parameters[i].aliased)
    return fail(f->status, TF_INVALID_ARGUMENT, "input %d is updated, so it must be a variable", i);
  TF_Tensor **held = &f->arguments[i].held;
  tf.GetInput(f->context, i, held, f->status);
  return *held && describe(f, i, *held) && snapshot(f, i, *held, true);
}

static bool open_locked_variable(frame *f, int i, bool sparse) {
  argument *a = &f->arguments[i];
  if (a->held) return describe(f, i, a->held) && snapshot(f, i, a->held, false);
  TF_Tensor *tensor = variable_tensor(f, i, sparse);
  a->replaced = take_copied();
  if (!tensor) return false;
  bool written = f->executable->parameters[i].aliased;
  bool ok = describe(f, i, tensor) && snapshot(f, i, tensor, !(sparse || written || a->replaced));
  if (a->replaced && a->bytes > (written ? CHEAP_COPY_BYTES : 0) && !is_sparse(f, i))
    atomic_fetch_add_explicit(&f->copies[i], 1, memory_order_relaxed);
  if (a->replaced && !f->exclusive)
    a->held = tensor;  // Another reader may be about to replace this one too.
  else
    tf.DeleteTensor(tensor);
  return ok;
}

// Sparse access is safe only under a lock that was taken for it, and such a lock makes all its
// variables sparse. So each of these is fetched under a lock of its own, before the common one.
static bool hold_sparse_variable(frame *f, int i) {
  argument *a = &f->arguments[i];
  TF_VariableInputLockHolder *lock = NULL;
  tf.MaybeLockVariableInputMutexesInOrder(f->context, false, true, &i, 1, copy_in_turn, &lock,
                                          f->status);
  if (!(a->replaced = take_copied())) pthread_mutex_lock(&turn);
  a->held = variable_tensor(f, i, true);
  pthread_mutex_unlock(&turn);
  tf.ReleaseVariableInputLockHolder(lock);
  return a->held;
}

// The cell of an open-addressed set of variables that holds this buffer, or the free one for it.
static int *cell_for(const frame *f, int *cells, size_t count, const void *buffer) {
  size_t at = (uintptr_t)buffer / 64 % count;
  while (cells[at] >= 0 && f->buffers[cells[at]] != buffer) at = (at + 1) % count;
  return &cells[at];
}

static bool fail_for_twins(frame *f, int first, int second) {
  return fail(f->status, TF_INVALID_ARGUMENT,
              "inputs %d and %d are one variable, which is updated, but the graph around the "
              "compiled function takes them for two", first, second);
}

// Two handles that a graph takes for different variables may turn out to be one.
static bool updated_variables_differ(frame *f) {
  size_t count = 4 * (size_t)f->variable_count + 1;
  int *cells = malloc(count * sizeof *cells);
  if (!cells) return fail(f->status, TF_RESOURCE_EXHAUSTED, "out of memory");
  memset(cells, -1, count * sizeof *cells);
  const array_spec *specs = f->executable->parameters;
  bool ok = true;
  for (int k = 0; ok && k < f->variable_count; k++) {
    int i = f->variables[k];
    const argument *a = &f->arguments[i];
    if (!a->bytes) continue;
    int *cell = cell_for(f, cells, count, f->buffers[i]), twin = *cell;
    if (twin < 0 && a->replaced) twin = *cell_for(f, cells, count, tf.TensorData(a->replaced));
    if (twin >= 0 && (specs[i].aliased || specs[twin].aliased)) ok = fail_for_twins(f, twin, i);
    *cell = i;
  }
  free(cells);
  return ok;
}

static bool fail_for_layout(frame *f, int i) {
  return fail(f->status, TF_UNIMPLEMENTED, "the variable at input %d needs a fixed shape, as %s", i,
              tf2hlo_op_unknown_layout);
}

static bool open_for_assignment(frame *f, int i) {
  int k = 0;
  while (f->variables[k] != i) k++;
  void *variable = locked_variable(f->locks, k);
  if (!variable) return fail_for_layout(f, i);
  for (int other = 0; other < f->variable_count; other++)  // Empty ones have no buffer to compare.
    if (other != k && locked_variable(f->locks, other) == variable)
      return fail_for_twins(f, f->variables[other], i);
  const array_spec *spec = &f->executable->parameters[i];
  argument *a = &f->arguments[i];
  a->value = tensor_inside(variable, spec->type, spec->rank, a->sizes);
  return a->value || fail_for_layout(f, i);
}

void assign_variable(frame *f, int i, const TF_Tensor *result, const int64_t *sizes) {
  const argument *a = &f->arguments[i];
  int rank = tf.NumDims(result);
  size_t bytes = tf.TensorByteSize(result);
  bool fits = rank == f->executable->parameters[i].rank &&
              !memcmp(sizes, a->sizes, rank * sizeof *sizes);
  // The result itself will not do: an output may share it, and TensorFlow updates only its own.
  TF_AllocatorAttributes on_device = {offsetof(TF_AllocatorAttributes, on_host) + 1, false};
  TF_Tensor *resized =
      fits ? NULL
           : tf.AllocateTemp(f->context, tf.TensorType(result), sizes, rank, &on_device, f->status);
  if (!fits && !resized) return;
  copy_bytes(f->device, from_program(f->device), fits ? f->buffers[i] : tf.TensorData(resized),
             tf.TensorData(result), bytes);
  const bool is_copied = copies_succeeded(f->device, f->status);
  if (!resized) return;
  if (is_copied && !swap_tensors(a->value, resized, sizes)) fail_for_layout(f, i);
  resizes++;
  tf.DeleteTensor(resized);
}

static void close_variables(frame *f);

static bool open_variables(frame *f, bool may_hold) {
  bool all_sparse = false, holds = false;
  unsigned resizes_before = resizes;
  for (int k = 0; k < f->variable_count; k++) {
    int i = f->variables[k];
    if (f->executable->parameters[i].aliased) {
      f->exclusive = true;
      all_sparse |= is_sparse(f, i);
    }
  }
  for (int k = 0; k < f->variable_count && may_hold && !all_sparse; k++) {
    int i = f->variables[k];
    if (f->executable->parameters[i].aliased || !is_sparse(f, i)) continue;
    if (!hold_sparse_variable(f, i)) return false;
    holds = true;
  }
  tf.MaybeLockVariableInputMutexesInOrder(f->context, f->exclusive, all_sparse, f->variables,
                                          f->variable_count, copy_buffer, &f->locks, f->status);
  if (last_copied) tf.DeleteTensor(take_copied());
  bool ok = tf.GetCode(f->status) == TF_OK;
  if (ok && holds && resizes != resizes_before) {  // What is held may be a former value.
    close_variables(f);
    return open_variables(f, false);
  }
  if (!f->exclusive) pthread_mutex_lock(&turn);
  for (int k = 0; ok && k < f->variable_count; k++)
    ok = open_locked_variable(f, f->variables[k], all_sparse);
  if (!f->exclusive) pthread_mutex_unlock(&turn);
  if (!ok || !f->exclusive) return ok;
  for (int r = 0; ok && r < f->executable->result_count; r++) {
    int i = f->executable->results[r].assigned_to;
    ok = i < 0 || open_for_assignment(f, i);
  }
  return ok && updated_variables_differ(f);
}

bool open_arguments(frame *f) {
  opening = f;
  for (int i = 0; i < f->executable->input_count; i++) {
    f->arguments[i].is_variable = tf.InputDatatype(f->context, i) == TF_RESOURCE;
    if (f->arguments[i].is_variable)
      f->variables[f->variable_count++] = i;
    else if (!open_tensor(f, i))
      return false;
  }
  if (f->variable_count && !open_variables(f, true)) return false;
  return copies_succeeded(f->device, f->status);
}

// Others who share the lock may still be reading a buffer that was replaced under it.
static void wait_for_readers(frame *f, int variable) {
  TF_Status *status = tf.NewStatus();
  TF_VariableInputLockHolder *lock = NULL;
  tf.MaybeLockVariableInputMutexesInOrder(f->context, true, false, &variable, 1, copy_buffer, &lock,
                                          status);
  tf.ReleaseVariableInputLockHolder(lock);
  tf.DeleteStatus(status);
}

static void close_variables(frame *f) {
  if (f->locks) tf.ReleaseVariableInputLockHolder(f->locks);
  for (int k = 0; k < f->variable_count; k++) {
    int i = f->variables[k];
    argument *a = &f->arguments[i];
    if (a->held) tf.DeleteTensor(a->held);
    a->held = NULL;
    if (!a->replaced) continue;
    if (!(f->exclusive && f->locks) && tf.TensorByteSize(a->replaced)) wait_for_readers(f, i);
    tf.DeleteTensor(a->replaced);
    a->replaced = NULL;
  }
  f->locks = NULL;
}

void close_arguments(frame *f) {
  close_variables(f);
  for (int i = 0; i < f->executable->input_count; i++) {
    if (f->arguments[i].held) tf.DeleteTensor(f->arguments[i].held);
    if (f->arguments[i].staged) tf.DeleteTensor(f->arguments[i].staged);
  }
}
