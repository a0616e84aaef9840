// Has every kind of frame: recursion, an inlined function, the kernel, generated code and a second thread.
// The test gives markup, semicolon and escape worse names. The argument is how many milliseconds slowed takes.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../sampled.h"

static volatile unsigned long sink;

#define SPIN for (int i = 0; i < 200000; i++) sink += i
#define OWN __attribute__((noipa))

static inline __attribute__((always_inline)) void folded_in(void) {
	SPIN; /* a <secret> comment */
}

OWN void markup(void) { FOR(40) SPIN; }
OWN void semicolon(void) { FOR(30) SPIN; markup(); }
OWN void escape(void) { FOR(20) SPIN; semicolon(); }
OWN void host(void) { FOR(50) folded_in(); }
OWN void slowed(long milliseconds) { FOR(milliseconds) SPIN; }

OWN void recurse(int depth) {
	FOR(15) SPIN;
	if (depth > 0) recurse(depth - 1);
}

OWN void fault(void) {
	FOR(60) {
		char *pages = mmap(0, 1 << 18, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		for (int i = 0; i < 1 << 18; i += 4096) pages[i] = 1;
		munmap(pages, 1 << 18);
	}
}

OWN __attribute__((section("pattern"))) void original(void) { for (volatile int i = 0; i < 200000; i++); }
extern char __start_pattern[], __stop_pattern[];

OWN void run_generated(void) {
	size_t size = __stop_pattern - __start_pattern;
	char *code = mmap(0, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), path[64];
	memcpy(code, __start_pattern, size);
	__builtin___clear_cache(code, code + size);
	snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
	FILE *map = fopen(path, "w");
	fprintf(map, "%lx %zx generated\n", (unsigned long)code, size);
	fclose(map);
	FOR(40) ((void (*)(void))code)();
}

OWN void *second(void *unused) {
	pthread_setname_np(pthread_self(), "<i>second");
	recurse(3);
	return unused;
}

int main(int argc, char **argv) {
	pthread_t thread;
	escape();
	pthread_create(&thread, 0, second, 0);
	host();
	pthread_join(thread, 0);
	fault();
	run_generated();
	slowed(atol(argv[1]));
	printf("%d", getpid());
}
