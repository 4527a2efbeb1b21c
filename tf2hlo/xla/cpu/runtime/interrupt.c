// Lets Ctrl-C stop loops. It does nothing until the host program calls tf2hlo_stop_on_interrupt.
#include <pthread.h>
#include <signal.h>

#include "internal.h"

typedef void handler(int);

static void *(*_Atomic current_response)(void);
static void *stopping_response;
static handler *_Atomic host_handler;
static pthread_t main_thread;
static _Atomic int count;

// Another thread's loop may be work that the main thread waits for. If this hook says that it may,
// the loop stops once the host has set `tf2hlo_granted_interrupt` to that interrupt's number.
TF2HLO_EXPORT bool (*_Atomic tf2hlo_may_serve_main_thread)(int interrupt);
TF2HLO_EXPORT _Atomic int tf2hlo_granted_interrupt;

// After an interrupt, a loop on `thread` stops if `response()` gives `stopping`.
TF2HLO_EXPORT void tf2hlo_stop_on_interrupt(pthread_t thread, void *(*response)(void),
                                            void *stopping) {
  main_thread = thread;
  stopping_response = stopping;
  current_response = response;
}

static void on_interrupt(int signal) {
  host_handler(signal);
  count++;
}

// The host may set its handler again at any time, as notebooks do for each cell. Only that handler
// is wrapped: a later one may call ours in turn.
static int start_counting(void) {
  struct sigaction action;
  if (!current_response || sigaction(SIGINT, NULL, &action)) return count;
  handler *present = action.sa_handler, *none = NULL;
  if (present == SIG_DFL || present == SIG_IGN || action.sa_flags & SA_SIGINFO) return count;
  atomic_compare_exchange_strong(&host_handler, &none, present);
  int seen = count;
  action.sa_handler = on_interrupt;
  if (present == host_handler) sigaction(SIGINT, &action, NULL);
  return seen;
}

bool interrupts_stop(interrupts *i) {
  if (!i->is_watching) *i = (interrupts){true, start_counting()};
  if (i->seen != count) {
    i->seen = count;
    if (pthread_equal(pthread_self(), main_thread)) return current_response() == stopping_response;
    if (tf2hlo_may_serve_main_thread && tf2hlo_may_serve_main_thread(i->seen)) i->awaited = i->seen;
  }
  return i->awaited && tf2hlo_granted_interrupt >= i->awaited;
}
