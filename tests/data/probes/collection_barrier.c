// A Node addon that takes the checker's schedules inside a real V8, on x86-64 Linux.
//
// It calls V8's own functions from threads of its own, and changes none of V8's state itself.
// PROBE names the schedule. The other environment variables give each function's distance from
// napi_get_version, since Node does not export them. Main prints each stage before it begins it.

#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

enum { NO_REQUEST, MAJOR = 1, LAST_RESORT = 2 };
enum { STATE_OFFSET = 10, PARKED = 1, SAFEPOINT_REQUESTED = 2 };
enum { BACKGROUND_THREAD = 1, GLOBAL = 1, TESTING = 21 };

typedef void *(*Function)(void *, intptr_t, intptr_t, intptr_t);
extern char napi_get_version;
int napi_create_function(void *, const char *, size_t, void *(*)(void *, void *), void *, void **);

#define V8(name) ((Function)(&napi_get_version + atol(getenv(name))))
#define CALL(name, self) V8(name)(self, 0, 0, 0)
#define UNTIL(condition) while (!(condition)) sched_yield()

typedef struct {
  _Alignas(64) char local_heap[16384];
  pthread_t handle;
  atomic_int id, kind, running, go, returned;
} Thread;

static void *heap, *main_local_heap;
static Thread first, second;
static atomic_int held, released, worker_ready, worker_go;

static int state(void *local_heap) { return ((volatile char *)local_heap)[STATE_OFFSET]; }

static void stage(const char *name) { dprintf(1, "%s\n", name); }

static void attach(Thread *thread) {
  void *no_handles = NULL;
  V8("ATTACH")(thread->local_heap, (intptr_t)heap, BACKGROUND_THREAD, (intptr_t)&no_handles);
}

// What a compile job does when its allocation fails. Before Node 26 the kind is only a reason.
static void *request(void *argument) {
  Thread *thread = argument;
  thread->id = gettid();
  attach(thread);
  CALL("UNPARK", thread->local_heap);
  thread->running = 1;
  UNTIL(thread->go);
  if (thread->kind) V8("REQUEST")(heap, (intptr_t)thread->local_heap, thread->kind, 0);
  thread->returned = 1;
  CALL("PARK", thread->local_heap);
  CALL("DETACH", thread->local_heap);
  return NULL;
}

static void start(Thread *thread, int kind, int go) {
  thread->kind = kind;
  thread->go = go;
  pthread_create(&thread->handle, NULL, request, thread);
  UNTIL(thread->running);
}

static int is_asleep(Thread *thread) {
  char path[64];
  long call = -1;
  sprintf(path, "/proc/self/task/%d/syscall", thread->id);
  FILE *file = fopen(path, "r");
  int read = fscanf(file, "%ld", &call);
  fclose(file);
  return read == 1 && call == SYS_futex;
}

static void start_waiter(Thread *thread, int kind) {
  start(thread, kind, 1);
  UNTIL((state(thread->local_heap) & PARKED) && is_asleep(thread));
}

static void park(void) {
  stage("park");
  CALL("PARK", main_local_heap);
}

static void collect(void) { V8("COLLECT")(heap, 0, TESTING, 0); }

// A signal handler that stands for the kernel, which may leave any thread unscheduled for a while.
static void hold(int signal) {
  held = 1;
  UNTIL(released);
}

static unsigned char *breakpoint, displaced;

static void hold_at_breakpoint(int signal, siginfo_t *info, void *context) {
  *breakpoint = displaced;
  ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP]--;
  hold(signal);
}

static void hold_next_caller(Function function) {
  breakpoint = (unsigned char *)function;
  mprotect((void *)((uintptr_t)breakpoint & ~4095), 4096, PROT_READ | PROT_WRITE | PROT_EXEC);
  struct sigaction action = {.sa_sigaction = hold_at_breakpoint, .sa_flags = SA_SIGINFO};
  sigaction(SIGTRAP, &action, NULL);
  displaced = *breakpoint;
  *breakpoint = 0xCC;
}

static void unstarted_timer(void) {
  start_waiter(&first, LAST_RESORT);
  stage("second request");
  start_waiter(&second, MAJOR);
  park();
}

static void *come_and_go(void *unused) {
  while (!first.returned) {
    attach(&second);
    CALL("DETACH", second.local_heap);
  }
  return NULL;
}

static void spinning_park(void) {
  start_waiter(&first, MAJOR);
  pthread_create(&second.handle, NULL, come_and_go, NULL);
  while (!first.returned) {
    void *scope[8];
    V8("ENTER_SAFEPOINT")(scope, (intptr_t)heap, 0, 0);
    CALL("LEAVE_SAFEPOINT", scope);
  }
  park();
}

static void lost_wakeup(void) {
  start_waiter(&first, MAJOR);
  signal(SIGUSR2, hold);
  pthread_kill(first.handle, SIGUSR2);
  UNTIL(held);
  park();
  start(&second, MAJOR, 1);
  UNTIL(second.returned);
  released = 1;
}

static void lost_last_resort(void) {
  start_waiter(&first, LAST_RESORT);
  collect();
  park();
}

static void late_waiter(int second_kind) {
  UNTIL(worker_ready);
  start(&second, second_kind, 0);
  hold_next_caller(V8("AWAIT"));
  start(&first, MAJOR, 1);
  UNTIL(held);
  worker_go = 1;
  UNTIL(state(main_local_heap) & SAFEPOINT_REQUESTED);
  park();
  second.go = 1;
  UNTIL(second.returned);
  released = 1;
}

// A Worker's part: one global safepoint. It then stays Parked, out of the way.
static void stop_all_isolates(void *isolate) {
  void *scope[8];
  worker_ready = 1;
  UNTIL(worker_go);
  V8("ENTER_GLOBAL_SAFEPOINT")(scope, (intptr_t)isolate, GLOBAL, 0);
  CALL("LEAVE_GLOBAL_SAFEPOINT", scope + 2);  // SafepointScope's member for a global one.
  CALL("PARK", CALL("MAIN_LOCAL_HEAP", isolate));
  for (;;) pause();
}

static void *run(void *environment, void *arguments) {
  void *isolate = CALL("CURRENT_ISOLATE", NULL);
  if (gettid() != getpid()) stop_all_isolates(isolate);
  main_local_heap = CALL("MAIN_LOCAL_HEAP", isolate);
  heap = *(void **)main_local_heap;

  const char *probe = getenv("PROBE");
  if (!strcmp(probe, "unstarted-timer")) unstarted_timer();
  if (!strcmp(probe, "spinning-park")) spinning_park();
  if (!strcmp(probe, "lost-wakeup")) lost_wakeup();
  if (!strcmp(probe, "lost-last-resort")) lost_last_resort();
  if (!strcmp(probe, "late-waiter")) late_waiter(MAJOR);
  if (!strcmp(probe, "late-waiter-alone")) late_waiter(NO_REQUEST);
  stage("join");
  pthread_join(first.handle, NULL);
  stage("done");
  _exit(0);
}

void *napi_register_module_v1(void *environment, void *exports) {
  napi_create_function(environment, "run", 3, run, NULL, &exports);
  return exports;
}
