// Stands in for every program that the docs name, and has the functions and the thread that they name.
// As "sleep", it waits until the process $WATCHED has run for a while. With $BRIEF, it ends at once.
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

static long milliseconds(clockid_t clock) {
  struct timespec now;
  if (clock_gettime(clock, &now))
    exit(1);
  return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

#define BUSY(name)                                                                                  \
  void name(void) {                                                                                 \
    for (long end = milliseconds(CLOCK_THREAD_CPUTIME_ID) + 25; milliseconds(CLOCK_THREAD_CPUTIME_ID) < end;) \
      for (volatile int i = 0; i < 100000; i++) {                                                   \
      }                                                                                             \
  }
BUSY(handle_request)
BUSY(parse_header)
BUSY(spin)

static void *work(void *unused) {
  prctl(PR_SET_NAME, "worker");
  usleep(5000);
  spin();
  return unused;
}

int main(int argc, char **argv) {
  char input[4096];
  while (read(0, input, sizeof input) > 0) {
  }
  clockid_t watched;
  if (getenv("WATCHED") && strcmp(argv[0], "sleep") == 0 && clock_getcpuclockid(atoi(getenv("WATCHED")), &watched) == 0) {
    for (long end = milliseconds(watched) + 150; milliseconds(watched) < end;)
      usleep(10000);
    return 0;
  }
  if (getenv("BRIEF"))
    return 0;
  do {
    pthread_t worker;
    pthread_create(&worker, NULL, work, NULL);
    pthread_join(worker, NULL);
    handle_request();
    parse_header();
    for (long end = milliseconds(CLOCK_THREAD_CPUTIME_ID) + 25; milliseconds(CLOCK_THREAD_CPUTIME_ID) < end;)
      for (volatile int i = 0; i < 100000; i++) {
      }
  } while (argc > 1 && strcmp(argv[1], "--forever") == 0);
}
