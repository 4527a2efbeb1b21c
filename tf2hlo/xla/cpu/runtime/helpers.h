// The threads that help callers with their launches. Each belongs to one launch at a time.
#ifndef TF2HLO_HELPERS_H
#define TF2HLO_HELPERS_H

#include "internal.h"

#define MOST_THREADS 256

// The helpers of one launch. Its caller has the place 0, and they have the next ones.
typedef struct team {
  void (*work)(struct team *, int place);
  int most_threads;  // For all calls together.
  _Atomic int size;  // With the caller.
  _Atomic uint8_t members[MOST_THREADS];
} team;

// The threads, with its own, that a call is entitled to beside the others that run now.
int fair_threads(int most_threads);

// Takes on free helpers up to this size, or lets those beyond it go that have stopped working.
void team_resize(team *, int size);
// Waits for those that are working, and lets all go.
void team_disband(team *);

// One turn of a loop that waits for another thread. `spins` starts at 0.
void spin(int *spins);

#endif
