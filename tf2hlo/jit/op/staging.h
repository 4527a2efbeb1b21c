// A program runs on copies of the GPU's tensors that it cannot use where they lie: all of them if
// it runs elsewhere, and else those that are not aligned.
#ifndef TF2HLO_STAGING_H
#define TF2HLO_STAGING_H

#include "arguments.h"

// Fills in the memory that the run gets for each parameter. Or sets the status and returns false.
bool stage_arguments(frame *, void **inputs);
// After a run, while the variables are still locked. It may set the status.
void write_back_variables(frame *);

#endif
