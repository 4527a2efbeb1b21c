// The executables that the op can run, by key. Python compiles them and owns their memory;
// tf2hlo/jit/runtime/library.py mirrors these structures.
#ifndef TF2HLO_TABLE_H
#define TF2HLO_TABLE_H

#include <stdbool.h>
#include <stddef.h>

#include "runtime.h"

// A parameter or a result.
typedef struct {
  int32_t type;  // TensorFlow's number for it.
  int32_t rank;
  int32_t aliased;  // The parameter is updated, or the result overwrites a parameter.
  // The variable that takes this result after the run, with whatever sizes it has. Else -1.
  int32_t assigned_to;
} array_spec;

// A parameter that lives in the op's kernel: the counter of a stateful random node.
typedef struct {
  const void *initial;  // NULL for random bits.
  const int64_t *sizes;
  int64_t bytes;
  int64_t number;  // Of its stream: see streams.h.
} state_spec;

typedef struct executable {
  const char *key;
  int (*run)(const tf2hlo_program *, tf2hlo_call *);
  void (*release)(void *);
  const tf2hlo_program *program;
  const array_spec *parameters;  // The op's inputs, then the states.
  const state_spec *states;
  const array_spec *results;
  int32_t input_count, state_count, result_count, threads;
  int64_t users;
  struct executable *next;
  struct gpu *gpu;  // NULL unless it runs on one. Then `release` takes a block, not an output.
  const char *unseeded;  // The name of a node whose state starts as random bits.
  const char *span_name;  // For TensorFlow's profiler.
  int64_t family;
  int64_t settings;  // The `tf2hlo_op_settings` that it is valid under, or 0 for any.
  // It works on the tensors of the GPU that its key names. Once it is retired, its last user then
  // calls `unload`, which gives TensorFlow its memory back.
  int (*unload)(const tf2hlo_program *);
  bool is_placed, is_retired;
} executable;

// Compiles a stored program and acquires it. Returns 0, or a status code and a message.
// ON_GPU and a number, after a key, ask for one for a node on that GPU of TensorFlow's.
// Without `acquired`, the key is a late node's answer, and the message is the reply: see variants.h.
#define ON_GPU "@gpu"
enum { ASK_AGAIN = -1, HOOK_MESSAGE_BYTES = 2048 };
typedef int compile_hook(const char *key, const char *stored, size_t length, executable **acquired,
                         char *message, size_t capacity);

TF2HLO_EXPORT extern compile_hook *_Atomic tf2hlo_op_compile_hook;
TF2HLO_EXPORT extern _Atomic int tf2hlo_op_hook_users;  // Python waits for them before it exits.
compile_hook call_hook;  // Fails cleanly if there is none.

// What TensorFlow lacks, if the op could not be registered.
TF2HLO_EXPORT extern const char *tf2hlo_op_missing;
// Python, which knows TensorFlow's version, sets the message for objects that we cannot read.
TF2HLO_EXPORT extern char tf2hlo_op_unknown_layout[512];
TF2HLO_EXPORT void tf2hlo_op_add(executable *added);
// Fails, and returns false, while the executable has users. It is then retired.
TF2HLO_EXPORT bool tf2hlo_op_remove(executable *removed);
// TensorFlow's settings that decide a GPU's code, as bits: tf2hlo/jit/runtime/settings.py.
TF2HLO_EXPORT int tf2hlo_op_settings(void);
// Counts one more user. Returns NULL if the key has no executable for the present settings.
TF2HLO_EXPORT executable *tf2hlo_op_acquire(const char *key);
void let_go(executable *acquired);

#endif
