// A late node's program depends on ranks, shapes or values that only its run can tell.
//
// The node puts a question to itself, such as "0r2v": the rank of input 0 and the value of input 2.
// It keeps a variant for each answer. For a new answer, Python names the program, or asks for more.
#ifndef TF2HLO_VARIANTS_H
#define TF2HLO_VARIANTS_H

#include "device.h"

#define LATE "?"  // Ends the key of such a node.

typedef struct variant {
  char *answer;
  char *key;     // Its program's.
  void *kernel;  // The caller's.
  struct variant *next;
} variant;

typedef struct {
  char question[HOOK_MESSAGE_BYTES];
  variant *first;
} variants;

// Or sets the status and gives NULL. One thread at a time.
variant *find_variant(variants *, const char *key, device *, TF_Status *);
void delete_variants(variants *, void (*delete_kernel)(void *));

#endif
