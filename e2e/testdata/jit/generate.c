/* Runs generated code as "first" and then, at the same address and for three times as long, as "second".
 * The argument says how it announces them: map, memfd, stale, foreign or dump. With a second argument it then
 * waits to be killed. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#include "../sampled.h"

/* A loop that counts its argument down to zero. */
#if defined(__x86_64__)
static const unsigned char loop[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
#else
static const uint32_t loop[] = {0xf1000400, 0x54ffffe1, 0xd65f03c0};
#endif

static FILE *out;
static char *code;

static void put(uint64_t value, int size) { fwrite(&value, size, 1, out); }

static void record(int kind, int size) {
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	put(kind, 4), put(16 + size, 4), put(now.tv_sec * 1000000000ull + now.tv_nsec, 8);
}

static void run(int dump, const char *name, int line, int tenths) {
	if (dump) {
		record(2, 32 + sizeof "script.txt");
		put((uintptr_t)code, 8), put(1, 8), put((uintptr_t)code, 8), put(line, 4), put(0, 4);
		fwrite("script.txt", sizeof "script.txt", 1, out);
		record(0, 40 + strlen(name) + 1 + sizeof loop);
		put(getpid(), 4), put(getpid(), 4), put((uintptr_t)code, 8), put((uintptr_t)code, 8), put(sizeof loop, 8), put(line, 8);
		fwrite(name, strlen(name) + 1, 1, out), fwrite(loop, sizeof loop, 1, out);
	} else if (out) {
		fprintf(out, "%lx %zx %s\n", (uintptr_t)code, sizeof loop, name);
	}
	fflush(NULL);
	FOR(100 * tenths) ((void (*)(long))code)(500000);
}

int main(int argc, char **argv) {
	int dump = !strcmp(argv[1], "dump"), fd = -1, protection = PROT_READ | PROT_WRITE | PROT_EXEC;
	char path[64];
	if (!strcmp(argv[1], "memfd") && ftruncate(fd = memfd_create("code", 0), 4096))
		return 1;
	code = mmap(NULL, 4096, protection, fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);
	memcpy(code, loop, sizeof loop);
	__builtin___clear_cache(code, code + sizeof loop);

	sprintf(path, dump ? "jit-%d.dump" : "/tmp/perf-%d.map", getpid());
	int untrusted = !strcmp(argv[1], "stale") || !strcmp(argv[1], "foreign");
	out = fopen(untrusted ? "prepared.map" : path, "w+");
	if (dump) {
		put(0x4a695444, 4), put(1, 4), put(40, 4), put(0, 8), put(getpid(), 4), put(0, 8), put(0, 8);
		mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(out), 0);
	}
	if (untrusted) { /* it appears under its name only once it looks like someone else's */
		struct timeval past[2] = {{time(NULL) - 5}, {time(NULL) - 5}};
		fprintf(out, "%lx %zx first\n", (uintptr_t)code, sizeof loop), fclose(out), out = NULL;
		if ((argv[1][0] == 's' ? utimes("prepared.map", past) : chown("prepared.map", 4321, 4321)) || rename("prepared.map", path))
			return 1;
	}
	run(dump, "first", 11, 1);
	run(dump, "second", 22, 3);
	printf("%d\n", getpid()), fflush(stdout);
	if (argc > 2)
		pause();
}
