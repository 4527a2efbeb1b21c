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

int storage_type(int type) {
  enum { INT32 = 3, UINT8, INT16, INT8, QINT8 = 11, QUINT8, QINT32, QINT16 = 15, QUINT16, UINT16 };
  static const int stored[UINT16] = {
      [QINT8] = INT8, [QUINT8] = UINT8, [QINT32] = INT32, [QINT16] = INT16, [QUINT16] = UINT16};
  return type >= 0 && type < UINT16 && stored[type] ? stored[type] : type;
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

TF_Tensor *host_result(const executable *e, int i, int type, void *data, const int64_t *sizes) {
  const array_spec *spec = &e->results[i];
  return tf.NewTensor(type, sizes, spec->rank, data, bytes_of(spec, sizes), release_output,
                      e->release);
}
