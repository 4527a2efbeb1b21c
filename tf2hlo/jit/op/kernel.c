// Tf2hloCall: runs the executable that `key` names. StatelessTf2hloCall is for one with no effects.
//
// Its inputs are the program's parameters, as tensors or variables; further inputs are there only
// to receive gradients. Its outputs are the results that no parameter takes. Further outputs are
// a snapshot: the value that each parameter had before the call, which gradients start from.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "arguments.h"
#include "gpu.h"
#include "staging.h"
#include "streams.h"
#include "tracing.h"
#include "variants.h"

typedef struct {
  bool on_gpu;
  char *key;
  char *stored;  // The portable program. Eager calls leave it empty.
  size_t stored_length;

  pthread_mutex_t mutex;  // Guards what follows.
  executable *pinned;     // A graph's kernel keeps its executable.
  atomic_uchar *copies;
  streams *streams;
  stream **states;  // Among the streams.
  variants *variants;  // A late node's. Each has a kernel of its own.
} kernel;

static char *string_attribute(TF_OpKernelConstruction *construction, const char *name,
                              size_t *length, TF_Status *status) {
  int32_t items, bytes = 0;
  tf.OpKernelConstruction_GetAttrSize(construction, name, &items, &bytes, status);
  if (tf.GetCode(status) != TF_OK) return NULL;
  char *text = calloc((size_t)bytes + 1, 1);
  if (!text)
    fail(status, TF_RESOURCE_EXHAUSTED, "out of memory");
  else if (bytes)
    tf.OpKernelConstruction_GetAttrString(construction, name, text, bytes, status);
  *length = bytes;
  return text;
}

static void *create_kernel(TF_OpKernelConstruction *construction, bool on_gpu) {
  TF_Status *status = tf.NewStatus();
  kernel *k = calloc(1, sizeof *k);
  if (k) {
    size_t key_length;
    k->on_gpu = on_gpu;
    pthread_mutex_init(&k->mutex, NULL);
    k->key = string_attribute(construction, "key", &key_length, status);
    if (k->key) k->stored = string_attribute(construction, "program", &k->stored_length, status);
  } else {
    fail(status, TF_RESOURCE_EXHAUSTED, "out of memory");
  }
  if (tf.GetCode(status) != TF_OK) tf.OpKernelConstruction_Failure(construction, status);
  tf.DeleteStatus(status);
  return k;
}

static void *create_for_cpu(TF_OpKernelConstruction *c) { return create_kernel(c, false); }
static void *create_for_gpu(TF_OpKernelConstruction *c) { return create_kernel(c, true); }

static void delete_kernel(void *opaque) {
  kernel *k = opaque;
  if (!k) return;
  if (k->pinned) let_go(k->pinned);
  pthread_mutex_destroy(&k->mutex);
  free(k->key);
  free(k->stored);
  free(k->copies);
  free(k->states);
  leave_streams(k->streams);
  delete_variants(k->variants, delete_kernel);
  free(k);
}

static executable *acquire(const kernel *k, const char *key, TF_Status *status) {
  executable *found = tf2hlo_op_acquire(key);
  if (found) return found;
  char message[HOOK_MESSAGE_BYTES];
  const int code = call_hook(key, k->stored, k->stored_length, &found, message, sizeof message);
  if (!found) tf.SetStatus(status, code, message);
  return found;
}

static executable *acquire_for_gpu(const kernel *k, int number, TF_Status *status) {
  char *key;
  if (asprintf(&key, "%s" ON_GPU "%d", k->key, number) < 0) {
    fail(status, TF_RESOURCE_EXHAUSTED, "out of memory");
    return NULL;
  }
  executable *found = acquire(k, key, status);
  free(key);
  return found;
}

// A stored graph may have been edited, or damaged.
static bool node_fits(const executable *e, TF_OpKernelContext *context, TF_Status *status) {
  int outputs = tf.NumOutputs(context), plain = plain_result_count(e), next = 0;
  bool fits = tf.NumInputs(context) >= e->input_count &&
              (outputs == plain || outputs == plain + e->input_count + e->state_count);
  for (int i = 0; fits && i < e->result_count; i++)
    if (is_output(&e->results[i]))
      fits = storage_type(tf.ExpectedOutputDataType(context, next++)) == e->results[i].type;
  for (int i = 0; fits && next < outputs; i++)
    fits = tf.ExpectedOutputDataType(context, next++) == e->parameters[i].type;
  return fits || fail(status, TF_INVALID_ARGUMENT, "the node's types are not its program's");
}

static bool start_states(kernel *k, const executable *e, TF_Status *status) {
  if (!e->state_count) return true;
  // Each node of a graph has streams of its own, as in TensorFlow.
  if (!k->streams) k->streams = join_streams(k->stored_length ? 0 : e->family);
  if (!k->states) k->states = calloc(e->state_count, sizeof *k->states);
  if (!k->streams || !k->states) return fail(status, TF_RESOURCE_EXHAUSTED, "out of memory");
  pthread_mutex_lock(&k->streams->mutex);
  for (int i = 0; i < e->state_count && tf.GetCode(status) == TF_OK; i++)
    k->states[i] = find_stream(k->streams, &e->states[i], e->unseeded, status);
  pthread_mutex_unlock(&k->streams->mutex);
  return tf.GetCode(status) == TF_OK;
}

static bool prepare(kernel *k, const executable *e, TF_OpKernelContext *context,
                    TF_Status *status) {
  if (k->copies) return true;
  if (!node_fits(e, context, status) || !start_states(k, e, status)) return false;
  k->copies = calloc(e->input_count + 1, sizeof *k->copies);
  if (!k->copies) return fail(status, TF_RESOURCE_EXHAUSTED, "out of memory");
  return true;
}

// The executable changes with TensorFlow's settings.
static void pin(kernel *k, const executable *e) {
  if (!k->stored_length || k->pinned == e) return;
  executable *former = k->pinned;
  k->pinned = tf2hlo_op_acquire(e->key);
  if (former) let_go(former);
}

static bool open_states(frame *f, stream *const *states) {
  const executable *e = f->executable;
  for (int s = 0; s < e->state_count; s++) {
    int i = e->input_count + s;
    if (!(f->buffers[i] = state_for(states[s], f->device, f->status))) return false;
    f->arguments[i].bytes = e->states[s].bytes;
    for (int axis = 0; axis < e->parameters[i].rank; axis++)
      f->arguments[i].sizes[axis] = e->states[s].sizes[axis];
    if (f->first_snapshot >= 0 && !copy_snapshot(f, i)) return false;
  }
  return true;
}

static void set_output(frame *f, int output, const TF_Tensor *result, const int64_t *sizes) {
  if (!is_out_of_reach(f->device)) return tf.SetOutput(f->context, output, result, f->status);
  const size_t bytes = tf.TensorByteSize(result);
  TF_Tensor *copy = tf.AllocateOutput(f->context, output, tf.TensorType(result), sizes,
                                      tf.NumDims(result), bytes, f->status);
  if (!copy) return;
  copy_bytes(f->device, UPLOAD, tf.TensorData(copy), tf.TensorData(result), bytes);
  copies_succeeded(f->device, f->status);
  tf.DeleteTensor(copy);
}

static void set_outputs(frame *f, const tf2hlo_call *call, void *const *owners) {
  const executable *e = f->executable;
  const int64_t *sizes = call->output_sizes;
  for (int i = 0, next = 0; i < e->result_count; sizes += e->results[i++].rank) {
    const array_spec *spec = &e->results[i];
    if (spec->aliased) continue;
    const int type = is_output(spec) ? tf.ExpectedOutputDataType(f->context, next) : spec->type;
    TF_Tensor *tensor = e->gpu ? tf.NewTensor(type, sizes, spec->rank, call->outputs[i],
                                              bytes_of(spec, sizes), release_gpu_output, owners[i])
                               : host_result(e, i, type, call->outputs[i], sizes);
    if (!tensor) {
      fail(f->status, TF_INTERNAL, "TensorFlow refused result %d", i);
      continue;
    }
    if (tf.GetCode(f->status) == TF_OK) {
      if (is_output(spec))
        set_output(f, next++, tensor, sizes);
      else
        assign_variable(f, spec->assigned_to, tensor, sizes);
    }
    tf.DeleteTensor(tensor);
  }
}

static bool run_on_host(frame *f, tf2hlo_call *call) {
  int code = f->executable->run(f->executable->program, call);
  if (code) tf.SetStatus(f->status, code, call->message);
  return !code;
}

static void run(kernel *k, const executable *e, device *d, TF_Status *status) {
  size_t count = e->input_count + e->state_count, ranks = total_rank(e->parameters, count);
  size_t size_count = ranks + total_rank(e->results, e->result_count);
  int plain = plain_result_count(e);
  frame f = {d->context, status, e, k->copies, tf.NumOutputs(d->context) > plain ? plain : -1, d};
  // One block holds all the lists, in order of alignment.
  int64_t *sizes = calloc(1, (size_count + 1) * sizeof *sizes + count * sizeof *f.arguments +
                                 2 * (count + e->result_count) * sizeof *f.buffers +
                                 count * sizeof *f.variables);
  if (!sizes) {
    fail(status, TF_RESOURCE_EXHAUSTED, "out of memory");
    return;
  }
  f.arguments = (argument *)(sizes + size_count);
  f.buffers = (void **)(f.arguments + count);
  void **owners = f.buffers + count + e->result_count;
  void **inputs = d->is_gpu ? owners + e->result_count : f.buffers;
  f.variables = (int *)(owners + e->result_count + count);
  for (size_t i = 0, at = 0; i < count; at += e->parameters[i++].rank)
    f.arguments[i].sizes = sizes + at;

  tf2hlo_call call = {inputs, sizes, f.buffers + count, sizes + ranks, e->threads};
  if (open_arguments(&f) && open_states(&f, k->states) &&
      (!d->is_gpu || stage_arguments(&f, inputs)) &&
      (e->gpu ? run_on_gpu(&f, &call, owners) : run_on_host(&f, &call))) {
    if (d->is_gpu) write_back_variables(&f);
    set_outputs(&f, &call, owners);  // After a failure it only frees them.
  }
  close_arguments(&f);
  free(sizes);
}

static kernel *kernel_of_variant(kernel *k, device *d, TF_Status *status) {
  pthread_mutex_lock(&k->mutex);
  if (!k->variants) k->variants = calloc(1, sizeof *k->variants);
  variant *v = k->variants ? find_variant(k->variants, k->key, d, status) : NULL;
  kernel *own = v ? v->kernel : NULL;
  if (!k->streams) k->streams = join_streams(0);
  if (v && !own && k->streams && (own = v->kernel = calloc(1, sizeof *own))) {
    pthread_mutex_init(&own->mutex, NULL);
    own->streams = share_streams(k->streams);
    own->key = strdup(v->key);
  }
  pthread_mutex_unlock(&k->mutex);
  if (own && own->key) return own;
  if (tf.GetCode(status) == TF_OK) fail(status, TF_RESOURCE_EXHAUSTED, "out of memory");
  return NULL;
}

static void compute(void *opaque, TF_OpKernelContext *context) {
  kernel *k = opaque;
  TF_Status *status = tf.NewStatus();
  device d = open_device(context, k->on_gpu);
  if (strstr(k->key, LATE)) k = kernel_of_variant(k, &d, status);
  executable *e = !k         ? NULL
                  : d.is_gpu ? acquire_for_gpu(k, tf.GetDeviceId(context), status)
                             : acquire(k, k->key, status);
  if (e) {
    pthread_mutex_lock(&k->mutex);
    bool ready = prepare(k, e, context, status);
    if (ready) pin(k, e);
    pthread_mutex_unlock(&k->mutex);
    if (ready && e->state_count) pthread_mutex_lock(&k->streams->mutex);
    const int64_t start = begin_span();
    if (ready && prepare_device(&d, e, status)) run(k, e, &d, status);
    end_span(e->span_name, start);
    if (ready && e->state_count) pthread_mutex_unlock(&k->streams->mutex);
    let_go(e);
  }
  close_device(&d);
  if (tf.GetCode(status) != TF_OK) tf.OpKernelContext_Failure(context, status);
  tf.DeleteStatus(status);
}

// Shape functions cannot read the program, so Python sets the outputs' shapes.
static void unknown_shapes(TF_ShapeInferenceContext *context, TF_Status *status) {
  tf.ShapeInferenceContextSetUnknownShape(context, status);
}

static void register_for_gpu(const char *name, int placement, int priority, TF_Status *status) {
  TF_KernelBuilder *gpu = tf.NewKernelBuilder(name, "GPU", create_for_gpu, compute, delete_kernel);
  tf.KernelBuilder_TypeConstraint(gpu, "placement", placement, status);
  tf.KernelBuilder_Priority(gpu, priority);
  tf.RegisterKernelBuilder(name, gpu, status);
}

static void register_op(const char *name, bool is_stateful) {
  TF_Status *status = tf.NewStatus();
  TF_OpDefinitionBuilder *op = tf.NewOpDefinitionBuilder(name);
  tf.OpDefinitionBuilderAddInput(op, "inputs: Tin");
  tf.OpDefinitionBuilderAddOutput(op, "outputs: Tout");
  tf.OpDefinitionBuilderAddAttr(op, "Tin: list(type) >= 0");
  tf.OpDefinitionBuilderAddAttr(op, "Tout: list(type) >= 0");
  tf.OpDefinitionBuilderAddAttr(op, "key: string");
  tf.OpDefinitionBuilderAddAttr(op, "program: string = ''");
  // Only types decide which devices have a kernel. A node with `bool` prefers a GPU, one with
  // `string` prefers the host but follows its variables, and one with `int8` stays on the host.
  tf.OpDefinitionBuilderAddAttr(op, "placement: {string, bool, int8} = DT_STRING");
  tf.OpDefinitionBuilderSetIsStateful(op, is_stateful);
  tf.OpDefinitionBuilderSetShapeInferenceFunction(op, unknown_shapes);
  tf.RegisterOpDefinition(op, status);
  tf.RegisterKernelBuilder(
      name, tf.NewKernelBuilder(name, "CPU", create_for_cpu, compute, delete_kernel), status);
  register_for_gpu(name, TF_BOOL, 0, status);
  register_for_gpu(name, TF_STRING, -1, status);
  tf.DeleteStatus(status);
}

__attribute__((constructor)) static void register_ops(void) {
  if ((tf2hlo_op_missing = find_tensorflow()) || (tf2hlo_op_missing = find_internals())) return;
  find_device_internals();
  register_op("Tf2hloCall", true);
  register_op("StatelessTf2hloCall", false);
}
