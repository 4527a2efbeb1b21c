#include "staging.h"

enum { GPU_ARGUMENT_ALIGNMENT = 16 };

bool stage_arguments(frame *f, void **inputs) {
  const executable *e = f->executable;
  const bool on_host = is_out_of_reach(f->device);
  for (int i = 0; i < e->input_count + e->state_count; i++) {
    argument *a = &f->arguments[i];
    inputs[i] = f->buffers[i];
    const bool is_usable = !on_host && (uintptr_t)inputs[i] % GPU_ARGUMENT_ALIGNMENT == 0;
    if (is_usable || !a->bytes || i >= e->input_count) continue;
    if (!(a->staged = allocate_bytes(f->device, a->bytes, on_host, f->status))) return false;
    inputs[i] = tf.TensorData(a->staged);
    copy_bytes(f->device, on_host ? DOWNLOAD : WITHIN, inputs[i], f->buffers[i], a->bytes);
  }
  return copies_succeeded(f->device, f->status);
}

void write_back_variables(frame *f) {
  for (int i = 0; i < f->executable->input_count; i++) {
    const argument *a = &f->arguments[i];
    if (a->staged && f->executable->parameters[i].aliased && !a->value)
      copy_bytes(f->device, from_program(f->device), f->buffers[i], tf.TensorData(a->staged),
                 a->bytes);
  }
  copies_succeeded(f->device, f->status);
}
