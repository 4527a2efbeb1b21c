#include "arrays.h"

size_t bytes_of(const array_spec *spec, const int64_t *sizes) {
  size_t bytes = tf.DataTypeSize(spec->type);
  for (int axis = 0; axis < spec->rank; axis++) bytes *= sizes[axis];
  return bytes;
}

size_t total_rank(const array_spec *specs, size_t count) {
  size_t total = 0;
  for (size_t i = 0; i < count; i++) total += specs[i].rank;
  return total;
}

bool is_output(const array_spec *result) {
  return !result->aliased && result->assigned_to < 0;
}

int plain_result_count(const executable *e) {
  int count = 0;
  for (int i = 0; i < e->result_count; i++) count += is_output(&e->results[i]);
  return count;
}

static void release_output(void *data, size_t bytes, void *release) {
  (void)bytes;
  ((void (*)(void *))release)(data);
}

TF_Tensor *host_result(const executable *e, int i, void *data, const int64_t *sizes) {
  const array_spec *spec = &e->results[i];
  return tf.NewTensor(spec->type, sizes, spec->rank, data, bytes_of(spec, sizes), release_output,
                      e->release);
}
