// The states of random nodes. TensorFlow's restart when it discards their kernels, and so do these.
//
// One trace may be compiled several times, for each rank or axis. Those programs are a family, and
// their kernels draw from the same streams.
#ifndef TF2HLO_STREAMS_H
#define TF2HLO_STREAMS_H

#include <pthread.h>

#include "device.h"

typedef struct stream stream;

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
// The caller of these holds the mutex. Each sets the status and gives NULL if it fails.

// It starts now if it is new.
stream *find_stream(streams *s, const state_spec *spec, const char *unseeded, TF_Status *status);
// Its state, where the program for this device works. It stays on a GPU, so that no call waits.
void *state_for(stream *, device *, TF_Status *);

#endif
