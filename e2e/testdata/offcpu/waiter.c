// Waits and computes, and prints how long each took by its own clock, in nanoseconds.
//   waiter mix       a thread "timed" locks, sleeps and computes, while "holder" keeps the lock from it
//                    (each lived under its name for no less than NAME, and no more than NAME-at-most)
//   waiter stuck     a thread "stuck" blocks until the process ends, which it does at SIGUSR1
//   waiter crowded   two threads compute on one CPU
//   waiter pingpong  two threads wake each other as fast as they can
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define NAMED __attribute__((noipa))
enum { ROUNDS = 20, MS = 1000000 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static sem_t held, wanted, go;
static volatile long sink;

static long now(clockid_t clock) {
	struct timespec t;
	clock_gettime(clock, &t);
	return t.tv_sec * 1000000000L + t.tv_nsec;
}

#define TIMED(total, call) do { long start = now(CLOCK_MONOTONIC); call; total += now(CLOCK_MONOTONIC) - start; } while (0)

NAMED void wait_for_mutex(void) { pthread_mutex_lock(&mutex); pthread_mutex_unlock(&mutex); sink++; }
NAMED void take_a_nap(long ms) { usleep(ms * 1000); sink++; }
NAMED void wait_forever(void) { sem_wait(&held); sink++; }
// It reads its clock seldom, since an ordinary user gets no samples of time in the kernel.
NAMED void compute(long ms) {
	for (long end = now(CLOCK_THREAD_CPUTIME_ID) + ms * MS; now(CLOCK_THREAD_CPUTIME_ID) < end;)
		for (int i = 0; i < 1000000; i++) sink++;
}

static _Atomic pid_t holder_tid, timed_tid;

static void *holder(void *unused) {
	holder_tid = gettid();
	pthread_setname_np(pthread_self(), "holder");
	long born = now(CLOCK_MONOTONIC);
	for (int i = 0; i < ROUNDS; i++) {
		sem_wait(&wanted);
		pthread_mutex_lock(&mutex);
		sem_post(&held);
		usleep(40000);
		pthread_mutex_unlock(&mutex);
	}
	printf("holder %ld\n", now(CLOCK_MONOTONIC) - born);
	return unused;
}

static void *timed(void *unused) {
	long locking = 0, sleeping = 0, computing = 0;
	timed_tid = gettid();
	pthread_setname_np(pthread_self(), "timed");
	long born = now(CLOCK_MONOTONIC);
	for (int i = 0; i < ROUNDS; i++) {
		sem_post(&wanted);
		sem_wait(&held);
		TIMED(locking, wait_for_mutex());
		TIMED(sleeping, take_a_nap(20));
		TIMED(computing, compute(10));
	}
	printf("wait_for_mutex %ld\ntake_a_nap %ld\ncompute %ld\ntimed %ld\n", locking, sleeping, computing, now(CLOCK_MONOTONIC) - born);
	return unused;
}

static void *stuck(void *unused) {
	pthread_setname_np(pthread_self(), "stuck");
	wait_forever();
	return unused;
}

// Moves to one CPU, and keeps it until a second thread has too. So one of the two is preempted.
static cpu_set_t one_cpu;
static void *jostle(void *unused) {
	static atomic_int arrived;
	sched_setaffinity(0, sizeof one_cpu, &one_cpu);
	for (arrived++; arrived < 2;) {}
	return unused;
}

static void *crowd(void *unused) { jostle(unused); compute(150); return unused; }

static void *ping(void *first) {
	pthread_setname_np(pthread_self(), first ? "ping" : "pong");
	if (first) sem_wait(&go);
	for (int i = 0; i < 20000; i++) {
		sem_post(first ? &wanted : &held);
		sem_wait(first ? &held : &wanted);
	}
	return NULL;
}

static void both(void *(*one)(void *), void *(*other)(void *)) {
	pthread_t a, b;
	pthread_create(&a, NULL, one, &a);
	pthread_create(&b, NULL, other, NULL);
	pthread_join(a, NULL);
	pthread_join(b, NULL);
}

// A thread can wait for a CPU after it has read its clock for the last time, and even after it was joined.
static void await_end(const char *name, _Atomic pid_t *tid, pthread_t thread, long created) {
	pthread_join(thread, NULL);
	while (tgkill(getpid(), *tid, 0) == 0) usleep(100);
	printf("%s-at-most %ld\n", name, now(CLOCK_MONOTONIC) - created);
}

static void mix(void) {
	pthread_t a, b;
	both(jostle, jostle);
	long created = now(CLOCK_MONOTONIC);
	pthread_create(&a, NULL, holder, NULL);
	pthread_create(&b, NULL, timed, NULL);
	await_end("holder", &holder_tid, a, created);
	await_end("timed", &timed_tid, b, created);
}

int main(int argc, char **argv) {
	CPU_SET(sched_getcpu(), &one_cpu);
	sem_init(&held, 0, 0);
	sem_init(&wanted, 0, 0);
	sem_init(&go, 0, 0);
	if (!strcmp(argv[1], "mix")) {
		mix();
	} else if (!strcmp(argv[1], "pingpong")) {
		// It has this name only while it measures, and the two threads never do.
		pthread_t a, b;
		pthread_create(&a, NULL, ping, &a);
		pthread_create(&b, NULL, ping, NULL);
		pthread_setname_np(pthread_self(), "joiner");
		long born = now(CLOCK_MONOTONIC);
		sem_post(&go);
		pthread_join(a, NULL);
		pthread_join(b, NULL);
		long lived = now(CLOCK_MONOTONIC) - born;
		pthread_setname_np(pthread_self(), "waiter");
		printf("joiner %ld\n", lived);
	} else if (!strcmp(argv[1], "crowded")) {
		both(crowd, crowd);
	} else {
		pthread_t thread;
		sigset_t stop;
		int caught;
		sigemptyset(&stop);
		sigaddset(&stop, SIGUSR1);
		pthread_sigmask(SIG_BLOCK, &stop, NULL);
		pthread_create(&thread, NULL, stuck, NULL);
		close(creat("ready", 0600));
		sigwait(&stop, &caught);
	}
}
