// The states of random nodes. TensorFlow's restart when it discards their kernels, and so do these.
//
// One trace may be compiled several times, for each rank or axis. Those programs are a family, and
// their kernels draw from the same streams.
#ifndef TF2HLO_STREAMS_H
#define TF2HLO_STREAMS_H

#include <pthread.h>

#include "table.h"
#include "tensorflow.h"

typedef struct streams {
  pthread_mutex_t mutex;  // Held while the states are in use.
  struct stream *first;
  int64_t family, users;
  struct streams *next;
} streams;

// Those of a family's eager calls. The family 0 gives new ones. NULL if memory is short.
streams *join_streams(int64_t family);
streams *share_streams(streams *shared);
void leave_streams(streams *left);
// The memory of a state, which starts now if it is new. The caller holds the mutex.
void *find_state(streams *s, const state_spec *spec, const char *unseeded, TF_Status *status);

#endif
