// Spends its time under a known chain of calls. Usage: shapes SHAPE [NUMBER [MILLISECONDS]]
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>

#define KEPT extern "C" __attribute__((noinline))
// After a call, this keeps it from becoming a jump.
#define STAY() asm volatile("" ::: "memory")

static long budget_ms = 300;
static volatile unsigned long sink;

static inline __attribute__((always_inline)) bool has_time() {
  timespec used;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return used.tv_sec * 1000 + used.tv_nsec / 1000000 < budget_ms;
}

KEPT void leaf(long rounds) {
  unsigned long hash = 1;
  for (long i = 0; i < rounds; i++) hash = hash * 65599 + (i ^ hash >> 7);
  sink = hash;
}

KEPT void spin() {
  while (has_time()) leaf(1000000);
  STAY();
}

KEPT void pong(int depth);
KEPT void ping(int depth) {
  depth > 1 ? pong(depth - 1) : spin();
  sink = depth;
}
KEPT void pong(int depth) {
  depth > 1 ? ping(depth - 1) : spin();
  sink = ~depth;
}

// Each level takes a kilobyte.
KEPT void wide(int depth) {
  char buffer[1000];
  memset(buffer, depth, sizeof buffer);
  asm volatile("" ::"r"(buffer) : "memory");
  depth > 1 ? wide(depth - 1) : spin();
  STAY();
}

KEPT void realigned(int size) {
  alignas(256) char aligned[256];
  void *dynamic = __builtin_alloca(size);
  asm volatile("" ::"r"(aligned), "r"(dynamic) : "memory");
  spin();
  STAY();
}

KEPT int compare(const void *a, const void *b) {
  leaf(20);
  return *(const int *)a - *(const int *)b;
}

KEPT void sort_numbers() {
  static int numbers[5000];
  while (has_time()) {
    for (unsigned i = 0; i < 5000; i++) numbers[i] = i * 2654435761u >> 8;
    qsort(numbers, 5000, sizeof *numbers, compare);
  }
  STAY();
}

static volatile sig_atomic_t handled;
KEPT void handler(int) {
  spin();
  handled = 1;
}

KEPT void await_signal(int flags) {
  static char other_stack[1 << 17];
  stack_t stack = {other_stack, 0, sizeof other_stack};
  sigaltstack(&stack, nullptr);
  struct sigaction action = {};
  action.sa_handler = handler;
  action.sa_flags = flags;
  sigaction(SIGALRM, &action, nullptr);
  timer_t timer;
  itimerspec soon = {{0, 0}, {0, 1}};
  timer_create(CLOCK_THREAD_CPUTIME_ID, nullptr, &timer);
  soon.it_value.tv_nsec = 2000000;
  timer_settime(timer, 0, &soon, nullptr);
  while (!handled) {}
}

KEPT void read_clock() {
  while (has_time())
    for (int i = 0; i < 20000; i++) {
      timespec now;
      clock_gettime(CLOCK_MONOTONIC, &now);
    }
  STAY();
}

// Short calls, so that samples land in stubs, prologues and epilogues.
KEPT int busy_edges(char *text, int n) { return strlen(text) + strtol(text, nullptr, 10) + n; }
KEPT void call_often() {
  char text[] = "7";
  while (has_time())
    for (int i = 0; i < 100000; i++) sink = busy_edges(text, i);
  STAY();
}

KEPT void *worker(void *) {
  ping(20);
  return nullptr;
}

KEPT void start_threads(int count) {
  pthread_t threads[64];
  budget_ms = 4 * budget_ms / count;
  for (int i = 0; i < count; i++) pthread_create(&threads[i], nullptr, worker, nullptr);
  for (int i = 0; i < count; i++) pthread_join(threads[i], nullptr);
}

// Calls spin from generated code, which keeps a frame record or else spoils the frame pointer.
KEPT void enter_jit(int keeps_record) {
#ifdef __aarch64__
  unsigned code[] = {0xa9bf7bfd, keeps_record ? 0x910003fd : 0xd280003d, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
#else
  unsigned char code[] = {0x55, 0x48, 0x89, (unsigned char)(keeps_record ? 0xe5 : 0xfd), 0xff, 0xd7, 0x5d, 0xc3};
#endif
  char *page = (char *)mmap(nullptr, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(page, code, sizeof code);
  __builtin___clear_cache(page, page + sizeof code);
  ((void (*)(void (*)()))page)(spin);
  STAY();
}

KEPT void coroutine() {
  spin();
  STAY();
}

KEPT void enter_coroutine() {
  static char stack[32 << 10];
  ucontext_t caller, callee;
  getcontext(&callee);
  callee.uc_stack.ss_sp = stack, callee.uc_stack.ss_size = sizeof stack, callee.uc_link = &caller;
  makecontext(&callee, coroutine, 0);
  swapcontext(&caller, &callee);
}

KEPT void keep_secret() {
  char secret[4096];
  for (unsigned i = 0; i < sizeof secret; i++) secret[i] = "hunter2!"[i % 8] - ' ';
  asm volatile("" ::"r"(secret) : "memory");
  spin();
  STAY();
}

int main(int argc, char **argv) {
  const char *shape = argv[1];
  int number = argc > 2 ? atoi(argv[2]) : 0;
  if (argc > 3) budget_ms = atoi(argv[3]);
  if (!strcmp(shape, "deep")) ping(number);
  if (!strcmp(shape, "wide")) wide(number);
  if (!strcmp(shape, "realigned")) realigned(number);
  if (!strcmp(shape, "qsort")) sort_numbers();
  if (!strcmp(shape, "signal")) await_signal(number ? SA_SIGINFO : 0);
  if (!strcmp(shape, "altstack")) await_signal(SA_ONSTACK);
  if (!strcmp(shape, "clock")) read_clock();
  if (!strcmp(shape, "edges")) call_often();
  if (!strcmp(shape, "threads")) start_threads(number);
  if (!strcmp(shape, "jit")) enter_jit(number);
  if (!strcmp(shape, "coroutine")) enter_coroutine();
  if (!strcmp(shape, "secret")) keep_secret();
  STAY();
  return 0;
}
