#include "internals.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define DETERMINISM_REQUIRED "_ZN3tsl21OpDeterminismRequiredEv"
#define TF32_ALLOWED "_ZN3tsl33tensor_float_32_execution_enabledEv"

// A tensorflow::Tensor, which may be moved as plain bytes.
struct cpp_tensor {
  uint8_t sizes[13], type, rank, encoding;
  int64_t element_count;
  struct cpp_buffer *_Atomic buffer;
};

// Before its tensor, a tensorflow::Var has reference counts, flags and a mutex of no fixed size.
enum { MOST_WORDS_BEFORE = 8 };

static bool (*determinism_required)(void), (*tf32_allowed)(void);

const char *find_internals(void) {
  determinism_required = tensorflow_symbol(DETERMINISM_REQUIRED);
  tf32_allowed = tensorflow_symbol(TF32_ALLOWED);
  return !determinism_required ? DETERMINISM_REQUIRED : !tf32_allowed ? TF32_ALLOWED : NULL;
}

bool determinism_is_required(void) { return determinism_required(); }
bool tf32_is_allowed(void) { return tf32_allowed(); }

static _Atomic bool has_swapped;  // The layout is then the expected one.

bool is_mapped(const void *pointer) {
  uintptr_t page = getpagesize();
  return !msync((void *)((uintptr_t)pointer & -page), page, MS_ASYNC);
}

static bool may_follow(const void *pointer) { return has_swapped || is_mapped(pointer); }

void *locked_variable(const TF_VariableInputLockHolder *locks, int place) {
  void *const *variables = *(void *const *const *)locks;  // It starts with a std::vector of them.
  return may_follow(variables) ? variables[place] : NULL;
}

cpp_tensor *tensor_inside(void *object, int type, int rank, const int64_t *sizes) {
  if (!may_follow(object)) return NULL;
  int64_t count = 1;
  for (int axis = 0; axis < rank; axis++) count *= sizes[axis];
  for (int word = 1; word <= MOST_WORDS_BEFORE; word++) {
    cpp_tensor *t = (cpp_tensor *)((void **)object + word);
    if (t->type == type && t->rank == rank && t->element_count == count) return t;
  }
  return NULL;
}

bool swap_tensors(cpp_tensor *value, TF_Tensor *other, const int64_t *sizes) {
  cpp_tensor *t = tensor_inside(*(void **)other, tf.TensorType(other), tf.NumDims(other), sizes);
  if (!t) return false;
  cpp_tensor former = *value;
  *value = *t;
  *t = former;
  return has_swapped = true;
}

typedef struct cpp_buffer {
  void *methods;
  _Atomic int64_t references;
  void *data;
} cpp_buffer;

static void keep(void *memory, size_t bytes, void *unused) {}

TF_Tensor *view_of_bytes(const void *memory, size_t bytes, cpp_tensor **inside) {
  // TensorFlow would copy memory that is not aligned, as if it were the host's.
  void *aligned = (void *)((uintptr_t)memory & -(uintptr_t)64);
  const int64_t size = bytes;
  TF_Tensor *view = tf.NewTensor(TF_UINT8, &size, 1, aligned, bytes, keep, NULL);
  *inside = tensor_inside(*(void **)view, TF_UINT8, 1, &size);
  if (*inside && (*inside)->buffer->data != aligned) *inside = NULL;
  if (*inside) (*inside)->buffer->data = (void *)memory;
  return view;
}

typedef struct cpp_variable {
  void *methods, *references[2];
  bool is_initialized, copies_on_read;
  intptr_t mutex;
  cpp_tensor value;
} cpp_variable;

typedef struct {
  const char *device;  // The start of a std::string.
  void *rest[23];
  cpp_variable *resource;  // NULL if a resource manager owns it.
} cpp_handle;

// Abseil's names hold its release, so another build of TensorFlow lacks these.
#define MUTEX(method) "_ZN4absl12lts_202605265Mutex" method "Ev"

static struct {
  void **variable_methods;
  bool (*try_lock)(intptr_t *), (*try_lock_shared)(intptr_t *);
  void (*unlock)(intptr_t *), (*unlock_shared)(intptr_t *);
  int64_t (*size_of)(const cpp_tensor *, int axis);
  bool (*owns_buffer)(const cpp_tensor *);
  void (*destroy)(cpp_tensor *);
} cpp;

bool find_variable_internals(void) {
  return (cpp.variable_methods = tensorflow_symbol("_ZTVN10tensorflow3VarE")) &&
         (cpp.try_lock = tensorflow_symbol(MUTEX("8try_lock"))) &&
         (cpp.try_lock_shared = tensorflow_symbol(MUTEX("15try_lock_shared"))) &&
         (cpp.unlock = tensorflow_symbol(MUTEX("6unlock"))) &&
         (cpp.unlock_shared = tensorflow_symbol(MUTEX("13unlock_shared"))) &&
         (cpp.size_of = tensorflow_symbol(
              "_ZNK10tensorflow15TensorShapeBaseINS_11TensorShapeEE8dim_sizeEi")) &&
         (cpp.owns_buffer = tensorflow_symbol("_ZNK10tensorflow6Tensor13RefCountIsOneEv")) &&
         (cpp.destroy = tensorflow_symbol("_ZN10tensorflow6TensorD1Ev"));
}

bool try_lock_variable(open_variable *v, const void *handle, const char *device,
                       bool is_exclusive) {
  const cpp_handle *h = handle;
  // An object points past the first two words of its class's table.
  if (!h->resource || h->resource->methods != cpp.variable_methods + 2 || strcmp(h->device, device))
    return false;
  if (!(is_exclusive ? cpp.try_lock : cpp.try_lock_shared)(&h->resource->mutex)) return false;
  *v = (open_variable){h->resource, NULL, is_exclusive};
  return true;
}

bool read_locked_variable(open_variable *v, const array_spec *spec, int64_t *sizes, void **data) {
  const cpp_tensor *t = &v->locked->value;
  cpp_buffer *buffer = t->buffer;
  if (!v->locked->is_initialized || t->type != spec->type || t->rank != spec->rank) return false;
  if (buffer && spec->aliased && !cpp.owns_buffer(t)) return false;
  // An optimiser replaces a buffer that is shared, even under a shared lock.
  if (buffer && !v->is_exclusive && buffer->references > 1) (v->held = buffer)->references++;
  for (int axis = 0; axis < t->rank; axis++) sizes[axis] = cpp.size_of(t, axis);
  *data = buffer ? buffer->data : NULL;
  return true;
}

void close_variable(open_variable *v) {
  if (v->locked) (v->is_exclusive ? cpp.unlock : cpp.unlock_shared)(&v->locked->mutex);
  if (v->held) cpp.destroy(&(cpp_tensor){.buffer = v->held});
}
