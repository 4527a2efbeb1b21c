// An executable's parameters and results, as the op and a direct call both see them.
#ifndef TF2HLO_ARRAYS_H
#define TF2HLO_ARRAYS_H

#include "table.h"
#include "tensorflow.h"

size_t bytes_of(const array_spec *, const int64_t *sizes);
size_t total_rank(const array_spec *, size_t count);

int storage_type(int type);  // Programs take a quantised type for the integers that store it.

// Whether no variable takes this result, and how many there are of those.
bool is_output(const array_spec *result);
int plain_result_count(const executable *);

// A tensor that takes over the memory of a result on the host.
TF_Tensor *host_result(const executable *, int result, int type, void *data, const int64_t *sizes);

#endif
