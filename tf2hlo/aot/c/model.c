// Checks a request, keeps the model's states, and runs its program.
#define _GNU_SOURCE
#include "model.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

enum { INVALID_ARGUMENT = 3, RESOURCE_EXHAUSTED = 8, FAILED_PRECONDITION = 9, INTERNAL = 13 };
enum { ALIGNMENT = 64 };

static const char *missing_feature;
static int all_cpus;
static pthread_once_t examined = PTHREAD_ONCE_INIT;

static void examine_machine(void) {
  for (const char *const *f = tf2hlo_model.cpu_features; *f && !missing_feature; f++)
    if (!tf2hlo_cpu_has(*f)) missing_feature = *f;
  all_cpus = tf2hlo_usable_cpus();
}

__attribute__((format(printf, 3, 4))) static int fail(const tf2hlo_request *r, int code,
                                                      const char *format, ...) {
  va_list values;
  va_start(values, format);
  vsnprintf(r->message, TF2HLO_MESSAGE_BYTES, format, values);
  va_end(values);
  return code;
}

int64_t tf2hlo_bytes_of(const tf2hlo_array *array, const int64_t *sizes) {
  int64_t bytes = array->element_bytes;
  for (int64_t axis = 0; axis < array->rank; axis++) bytes *= sizes[axis];
  return bytes;
}

static int64_t total_rank(const tf2hlo_array *arrays, int64_t count) {
  int64_t total = 0;
  for (int64_t i = 0; i < count; i++) total += arrays[i].rank;
  return total;
}

static int take_inputs(const tf2hlo_request *r, void **buffers, int64_t *sizes) {
  for (int64_t i = 0; i < tf2hlo_model.input_count + tf2hlo_model.state_count; i++) {
    const tf2hlo_array *array = &tf2hlo_model.parameters[i];
    bool is_input = i < tf2hlo_model.input_count;
    const int64_t *given = is_input && r->input_sizes ? r->input_sizes[i] : NULL;
    for (int64_t axis = 0; axis < array->rank; axis++) {
      int64_t declared = array->sizes[axis], size = sizes[axis] = given ? given[axis] : declared;
      if (size < 0)
        return fail(r, INVALID_ARGUMENT, "input '%s' needs a size for axis %" PRId64, array->name,
                    axis);
      if (declared >= 0 && size != declared)
        return fail(r, INVALID_ARGUMENT,
                    "input '%s' has size %" PRId64 " on axis %" PRId64 ", and must have %" PRId64,
                    array->name, size, axis, declared);
    }
    buffers[i] = is_input && r->inputs ? (void *)r->inputs[i] : NULL;
    if (is_input && !buffers[i] && tf2hlo_bytes_of(array, sizes))
      return fail(r, INVALID_ARGUMENT, "input '%s' is NULL", array->name);
    sizes += array->rank;
  }
  return 0;
}

static int64_t state_bytes(int64_t state) {
  const tf2hlo_array *array = &tf2hlo_model.parameters[tf2hlo_model.input_count + state];
  return tf2hlo_bytes_of(array, array->sizes);
}

static int64_t state_stride(int64_t state) {
  return (state_bytes(state) / ALIGNMENT + 1) * ALIGNMENT;
}

static int start_states(const tf2hlo_request *r) {
  int64_t total = 0;
  for (int64_t s = 0; s < tf2hlo_model.state_count; s++) total += state_stride(s);
  char *memory = aligned_alloc(ALIGNMENT, total), *at = memory;
  if (!memory) return fail(r, RESOURCE_EXHAUSTED, "cannot allocate the model's states");
  for (int64_t s = 0; s < tf2hlo_model.state_count; at += state_stride(s++)) {
    if (tf2hlo_model.initial_states[s]) {
      memcpy(at, tf2hlo_model.initial_states[s], state_bytes(s));
    } else if (getentropy(at, state_bytes(s))) {
      free(memory);
      return fail(r, INTERNAL, "the system gives no random bits");
    }
  }
  r->states->memory = memory;
  return 0;
}

void tf2hlo_forget(tf2hlo_states *states) {
  pthread_mutex_lock(&states->mutex);
  free(states->memory);
  states->memory = NULL;
  pthread_mutex_unlock(&states->mutex);
}

// TensorFlow's kernels flush denormal numbers too.
static int run(const tf2hlo_request *r, tf2hlo_call *call) {
  uint64_t mode = tf2hlo_flush_denormals();
  int status = tf2hlo_run(tf2hlo_model.program, call);
  tf2hlo_restore_float_mode(mode);
  return status ? fail(r, status, "%s", call->message) : 0;
}

static int run_with_states(const tf2hlo_request *r, tf2hlo_call *call, void **buffers) {
  pthread_mutex_lock(&r->states->mutex);
  int status = r->states->memory ? 0 : start_states(r);
  if (!status) {
    char *at = r->states->memory;
    for (int64_t s = 0; s < tf2hlo_model.state_count; at += state_stride(s++)) buffers[s] = at;
    status = run(r, call);
  }
  pthread_mutex_unlock(&r->states->mutex);
  return status;
}

static void give_outputs(const tf2hlo_request *r, const tf2hlo_call *call) {
  const int64_t *sizes = call->output_sizes;
  for (int64_t i = 0; i < tf2hlo_model.output_count; sizes += tf2hlo_model.results[i++].rank) {
    r->outputs[i] = call->outputs[i];
    if (r->output_sizes && r->output_sizes[i])
      memcpy(r->output_sizes[i], sizes, tf2hlo_model.results[i].rank * sizeof *sizes);
  }
}

int tf2hlo_serve(const tf2hlo_request *r) {
  if (tf2hlo_model.output_count && !r->outputs)
    return fail(r, INVALID_ARGUMENT, "the list of outputs is NULL");
  for (int64_t i = 0; i < tf2hlo_model.output_count; i++) r->outputs[i] = NULL;
  pthread_once(&examined, examine_machine);
  if (missing_feature)
    return fail(r, FAILED_PRECONDITION,
                "the model was converted for the CPU level %s, and this machine lacks %s: "
                "convert it with a lower --cpu", tf2hlo_model.cpu_level, missing_feature);

  int64_t parameters = tf2hlo_model.input_count + tf2hlo_model.state_count;
  int64_t results = tf2hlo_model.output_count + tf2hlo_model.state_count;
  int64_t ranks = total_rank(tf2hlo_model.parameters, parameters);
  void *buffers[parameters + results + 1];
  int64_t sizes[ranks + total_rank(tf2hlo_model.results, results) + 1];
  int status = take_inputs(r, buffers, sizes);
  if (status) return status;

  tf2hlo_call call = {.inputs = buffers,
                      .input_sizes = sizes,
                      .outputs = buffers + parameters,
                      .output_sizes = sizes + ranks,
                      .threads = r->threads > 0 && r->threads < all_cpus ? r->threads : all_cpus};
  status = tf2hlo_model.state_count ? run_with_states(r, &call, buffers + tf2hlo_model.input_count)
                                    : run(r, &call);
  if (!status) give_outputs(r, &call);
  return status;
}
