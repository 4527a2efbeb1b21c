// A helper waits on a cache line of its own, so a launch disturbs only those that it takes on.
#define _GNU_SOURCE
#include "helpers.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define SPIN_NANOSECONDS 200000
#define SPINS_PER_YIELD 256
#define CALLER_AWAY_NANOSECONDS 1000000
#define WORDS (MOST_THREADS / 64)

enum { IDLE, OFFERED, WORKING, AWAITED };  // AWAITED is WORKING, with a caller that sleeps.

typedef struct {
  _Alignas(ALIGNMENT) _Atomic int state;
  int place;
  team *team;
  _Alignas(ALIGNMENT) _Atomic int is_asleep;
} helper;

static helper helpers[MOST_THREADS];

static struct {
  _Alignas(ALIGNMENT) _Atomic uint64_t taken[WORDS];  // A bit for each helper.
  _Alignas(ALIGNMENT) _Atomic int callers;
  // A caller that has just returned will call again, and needs its CPU in between.
  _Atomic int recent_callers;
  _Atomic int64_t recent_until;
  _Alignas(ALIGNMENT) _Atomic int started, cpus;
  atomic_flag is_starting;
} all;

// A caller keeps to the same helpers where it can, since its data is in their caches.
static _Thread_local int first_choice;

// A forked child has none of the helpers, and none of the other callers.
static void reset(void) {
  for (int i = 0; i < all.started; i++) helpers[i].state = helpers[i].is_asleep = 0;
  for (int i = 0; i < WORDS; i++) all.taken[i] = 0;
  all.callers = all.recent_callers = all.started = 0;
  atomic_flag_clear(&all.is_starting);
}

__attribute__((constructor)) static void start(void) { pthread_atfork(NULL, NULL, reset); }

int64_t nanoseconds_now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec * 1000000000LL + t.tv_nsec;
}

// Callers

void pool_enter(void) { all.callers++; }

void pool_leave(void) {
  const int callers = all.callers--;
  if (callers < 2 || callers < all.recent_callers) return;
  all.recent_until = nanoseconds_now() + CALLER_AWAY_NANOSECONDS;
  all.recent_callers = callers;
}

static int caller_count(void) {
  int callers = all.callers, recent = all.recent_callers;
  if (recent && nanoseconds_now() > all.recent_until) all.recent_callers = recent = 0;
  if (callers < recent) callers = recent;
  return callers < 1 ? 1 : callers;
}

int fair_threads(int most_threads) {
  const int threads = most_threads / caller_count();
  return threads < 1 ? 1 : threads;
}

// Waiting

static void sleep_while(_Atomic int *word, int value) {
  while (*word == value) syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, NULL);
}

static void wake(_Atomic int *word) { syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1); }

void spin(int *spins) {
  if (++*spins % SPINS_PER_YIELD == 0) sched_yield();
#if defined(__x86_64__)
  __builtin_ia32_pause();
#else
  __asm__ volatile("yield");
#endif
}

// Whether there is a CPU for each caller, for this helper and for those before it.
static bool has_cpu(const helper *h) { return h - helpers + caller_count() < all.cpus; }

// Whether the helper's state changed before it was time to sleep.
static bool spin_while(helper *h, int state) {
  int64_t until = 0;
  for (int spins = 0; h->state == state; spin(&spins)) {
    if (spins % SPINS_PER_YIELD != 16) continue;
    const int64_t now = nanoseconds_now();
    if (!until) until = now + SPIN_NANOSECONDS;
    if (now > until || !has_cpu(h)) return false;
  }
  return true;
}

static void rouse(helper *h) {
  if (h->is_asleep && atomic_exchange(&h->is_asleep, 0)) wake(&h->is_asleep);
}

// Helpers

static bool change_state(helper *h, int from, int to) {
  return h->state == from && atomic_compare_exchange_strong(&h->state, &from, to);
}

static void *help(void *own) {
  for (helper *h = own;;) {
    if (!spin_while(h, IDLE)) {
      h->is_asleep = 1;
      if (h->state == IDLE) sleep_while(&h->is_asleep, 1);
      h->is_asleep = 0;
    }
    if (!change_state(h, OFFERED, WORKING)) continue;
    // Waking a thread takes microseconds, so each wakes two more.
    for (int next = 2 * h->place + 1; next <= 2 * h->place + 2 && next < h->team->size; next++)
      rouse(&helpers[h->team->members[next]]);
    h->team->work(h->team, h->place);
    if (atomic_exchange(&h->state, IDLE) == AWAITED) wake(&h->state);
  }
  return NULL;
}

static void start_helpers(int count) {
  if (atomic_flag_test_and_set(&all.is_starting)) return;
  all.cpus = tf2hlo_usable_cpus();
  sigset_t every, before;  // Signals are for the program's own threads.
  sigfillset(&every);
  pthread_sigmask(SIG_SETMASK, &every, &before);
  for (pthread_t thread; all.started < count; all.started++) {
    if (pthread_create(&thread, NULL, help, &helpers[all.started])) break;
    pthread_detach(thread);
  }
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  atomic_flag_clear(&all.is_starting);
}

// Teams

static uint64_t bit_of(int number) { return (uint64_t)1 << number % 64; }

// Gives the team's new size. The first helpers and the callers together fill the threads.
static int take_free(team *t, int size) {
  int count = t->most_threads - caller_count();
  if (all.started < count) start_helpers(count);
  if (all.started < count) count = all.started;
  const int first = first_choice < count ? first_choice : 0;
  uint64_t chosen[WORDS] = {0};
  for (int i = first, missing = size - t->size; i < first + count && missing; i++) {
    const int number = i < count ? i : i - count;
    if (all.taken[number / 64] & bit_of(number)) continue;
    chosen[number / 64] |= bit_of(number);
    missing--;
  }
  for (int word = 0; word < WORDS; word++)
    if (chosen[word]) chosen[word] &= ~atomic_fetch_or(&all.taken[word], chosen[word]);
  size = t->size;
  for (int i = first; i < first + count; i++) {
    const int number = i < count ? i : i - count;
    if (chosen[number / 64] & bit_of(number))
      atomic_store_explicit(&t->members[size++], number, memory_order_relaxed);
  }
  return size;
}

static void grow(team *t, int size) {
  const int before = t->size;
  if ((size = take_free(t, size)) == before) return;
  first_choice = t->members[1];
  atomic_store_explicit(&t->size, size, memory_order_release);
  for (int place = before; place < size; place++) {
    helper *h = &helpers[t->members[place]];
    h->team = t;
    h->place = place;
    atomic_store_explicit(&h->state, OFFERED, memory_order_release);
  }
  atomic_thread_fence(memory_order_seq_cst);
  for (int place = before; place < size && (place - 1) / 2 < before; place++)
    rouse(&helpers[t->members[place]]);
}

static void shrink(team *t, int size, bool waits) {
  uint64_t freed[WORDS] = {0};
  int left = t->size;
  for (; left > size; left--) {
    const int number = t->members[left - 1];
    helper *h = &helpers[number];
    if (!change_state(h, OFFERED, IDLE) && h->state != IDLE) {
      if (!waits) break;
      if (!spin_while(h, WORKING) && change_state(h, WORKING, AWAITED))
        sleep_while(&h->state, AWAITED);
    }
    freed[number / 64] |= bit_of(number);
  }
  atomic_store_explicit(&t->size, left, memory_order_relaxed);
  for (int word = 0; word < WORDS; word++)
    if (freed[word]) all.taken[word] &= ~freed[word];
}

void team_resize(team *t, int size) {
  if (size > t->size) grow(t, size);
  if (size < t->size) shrink(t, size, false);
}

void team_disband(team *t) { shrink(t, 1, true); }
