// Runs a GPU program on the op's tensors.
#ifndef TF2HLO_GPU_H
#define TF2HLO_GPU_H

#include "arguments.h"

// Sets the status, or else the call's outputs, and for each an entry of `owners`. The call's inputs
// and outputs are on the device if the program is placed there, and else on the host.
bool run_on_gpu(frame *, tf2hlo_call *, void **owners);
void release_gpu_output(void *data, size_t bytes, void *owner);

#endif
