// Spans for TensorFlow's profiler, which has no C API for them.
#ifndef TF2HLO_TRACING_H
#define TF2HLO_TRACING_H

#include "runtime.h"

// For the runtime's kernels, or NULL. Only for a release whose C++ layout is known.
TF2HLO_EXPORT const tf2hlo_tracer *tf2hlo_op_find_tracer(void);

int64_t begin_span(void);  // Gives 0 unless the profiler is on.
void end_span(const char *name, int64_t start);

#endif
