// Workloads whose true profile is known. Usage: work [wait] MODE NUMBER [COMMAND]
// With "wait", it creates the file "ready" and starts at SIGUSR1, so that a recorder can attach first.
// With a shell command, it ends only when that does.
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../sampled.h"

#ifndef HOT
#define HOT seventy
#endif

// A macro, so that the time is spent in the function that uses it.
#define SPIN(microseconds)                                                \
	for (long end = sampled_time() + (microseconds); sampled_time() < end;) \
		for (volatile int i = 0; i < 200000; i++)

__attribute__((noinline)) void HOT(long microseconds) { SPIN(microseconds); }
__attribute__((noinline)) void thirty(long microseconds) { SPIN(microseconds + 1); }

__attribute__((noinline)) void touch(char *page) { *page = 1; }

static void fault(long count) {
	char *page = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	while (count--) {
		touch(page);
		madvise(page, 4096, MADV_DONTNEED);
	}
}

static pthread_barrier_t start;

static void *worker(void *unused) {
	pthread_setname_np(pthread_self(), "worker");
	pthread_barrier_wait(&start);
	pthread_barrier_wait(&start);
	fault(3);
	return unused;
}

static int waits;

static void begin(void) {
	sigset_t go;
	int caught;
	sigemptyset(&go);
	sigaddset(&go, SIGUSR1);
	if (waits) {
		close(creat("ready", 0666));
		sigwait(&go, &caught);
	}
}

static void threads(long count) {
	pthread_t *all = calloc(count, sizeof *all);
	pthread_attr_t small;
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 256 << 10);
	pthread_barrier_init(&start, 0, count + 1);
	for (long i = 0; i < count; i++)
		if (pthread_create(&all[i], &small, worker, 0))
			exit(1);
	pthread_barrier_wait(&start);
	begin();
	pthread_barrier_wait(&start);
	for (long i = 0; i < count; i++)
		pthread_join(all[i], 0);
}

int main(int argc, char **argv) {
	sigset_t go;
	sigemptyset(&go);
	sigaddset(&go, SIGUSR1);
	sigprocmask(SIG_BLOCK, &go, 0);
	waits = !strcmp(argv[1], "wait");
	char *mode = argv[1 + waits];
	long number = atol(argv[2 + waits]);
	if (!strcmp(mode, "threads")) {
		threads(number);
		return 0;
	}
	begin();
	if (!strcmp(mode, "split")) { // milliseconds of CPU time
		HOT(number * 700);
		thirty(number * 300);
	} else if (!strcmp(mode, "hot")) {
		HOT(number * 1000);
	} else if (!strcmp(mode, "kernel")) { // nearly all of its time is the kernel's
		static char zeros[1 << 20];
		int device = open("/dev/zero", O_RDONLY);
		FOR(number) if (read(device, zeros, sizeof zeros) <= 0) return 1;
	} else if (!strcmp(mode, "faults")) {
		fault(number);
	} else if (!strcmp(mode, "pulse")) { // a page fault each millisecond, until its parent is gone
		for (pid_t parent = getppid(); number-- && getppid() == parent; usleep(1000))
			fault(1);
	} else if (!strcmp(mode, "forks")) {
		while (number--) {
			if (fork() == 0)
				_exit(execl(argv[0], argv[0], "faults", "3", NULL));
			if (number % 4 == 0)
				while (wait(0) > 0)
					;
		}
	}
	close(creat("done", 0666));
	return argc > 3 + waits && system(argv[3 + waits]);
}
