// Waits and computes, and prints how long each took by its own clock, in nanoseconds.
//   waiter mix       a thread "timed" locks, sleeps and computes, while "holder" keeps the lock from it
//   waiter stuck     a thread "stuck" blocks until the process ends, which it does at SIGUSR1
//   waiter crowded   two threads compute on one CPU
//   waiter pingpong  two threads wake each other as fast as they can
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define NAMED __attribute__((noipa))
enum { ROUNDS = 20, MS = 1000000 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static sem_t held, wanted;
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
NAMED void compute(long ms) {
	for (long end = now(CLOCK_THREAD_CPUTIME_ID) + ms * MS; now(CLOCK_THREAD_CPUTIME_ID) < end;)
		for (int i = 0; i < 100000; i++) sink++;
}

static void *holder(void *unused) {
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

static void *crowd(void *unused) { compute(150); return unused; }

static void *ping(void *first) {
	pthread_setname_np(pthread_self(), first ? "ping" : "pong");
	long born = now(CLOCK_MONOTONIC);
	for (int i = 0; i < 20000; i++) {
		sem_post(first ? &wanted : &held);
		sem_wait(first ? &held : &wanted);
	}
	printf("%s %ld\n", first ? "ping" : "pong", now(CLOCK_MONOTONIC) - born);
	return NULL;
}

static void both(void *(*one)(void *), void *(*other)(void *)) {
	pthread_t a, b;
	pthread_create(&a, NULL, one, &a);
	pthread_create(&b, NULL, other, NULL);
	pthread_join(a, NULL);
	pthread_join(b, NULL);
}

int main(int argc, char **argv) {
	long born = now(CLOCK_MONOTONIC);
	sem_init(&held, 0, 0);
	sem_init(&wanted, 0, 0);
	if (!strcmp(argv[1], "mix")) {
		both(timed, holder);
	} else if (!strcmp(argv[1], "pingpong")) {
		both(ping, ping);
	} else if (!strcmp(argv[1], "crowded")) {
		cpu_set_t one;
		CPU_ZERO(&one);
		CPU_SET(sched_getcpu(), &one);
		sched_setaffinity(0, sizeof one, &one);
		both(crowd, crowd);
	} else {
		pthread_t thread;
		sigset_t go;
		int caught;
		sigemptyset(&go);
		sigaddset(&go, SIGUSR1);
		pthread_sigmask(SIG_BLOCK, &go, NULL);
		pthread_create(&thread, NULL, stuck, NULL);
		take_a_nap(100);
		close(creat("ready", 0600));
		sigwait(&go, &caught);
	}
	printf("waiter %ld\n", now(CLOCK_MONOTONIC) - born);
}
