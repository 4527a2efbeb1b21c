#include "internals.h"

#include <sys/mman.h>
#include <unistd.h>

#define DETERMINISM_REQUIRED "_ZN3tsl21OpDeterminismRequiredEv"

// A tensorflow::Tensor, which may be moved as plain bytes.
struct cpp_tensor {
  uint8_t sizes[13], type, rank, encoding;
  int64_t element_count;
  void *buffer;
};

// Before its tensor, a tensorflow::Var has reference counts, flags and a mutex of no fixed size.
enum { MOST_WORDS_BEFORE = 8 };

static bool (*determinism_required)(void);

const char *find_internals(void) {
  determinism_required = tensorflow_symbol(DETERMINISM_REQUIRED);
  return determinism_required ? NULL : DETERMINISM_REQUIRED;
}

bool determinism_is_required(void) { return determinism_required(); }

static _Atomic bool has_swapped;  // The layout is then the expected one.

// In another layout, the word that we take for a pointer may be none.
static bool may_follow(const void *pointer) {
  uintptr_t page = getpagesize();
  return has_swapped || !msync((void *)((uintptr_t)pointer & -page), page, MS_ASYNC);
}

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
