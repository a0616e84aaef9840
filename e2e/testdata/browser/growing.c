// Runs generated code as "early". After a line on standard input it adds "late" to its perf map, and runs that until the input ends.
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// A loop that counts its argument down to zero.
#if defined(__x86_64__)
static const unsigned char loop[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
#else
static const uint32_t loop[] = {0xf1000400, 0x54ffffe1, 0xd65f03c0};
#endif

static void run(FILE *map, char *code, const char *name) {
	char line[8];
	memcpy(code, loop, sizeof loop);
	__builtin___clear_cache(code, code + sizeof loop);
	fprintf(map, "%lx %zx %s\n", (uintptr_t)code, sizeof loop, name);
	fflush(map);
	while (!poll(&(struct pollfd){0, POLLIN}, 1, 0)) ((void (*)(long))code)(2000000);
	(void)!read(0, line, sizeof line);
}

int main(void) {
	char path[64], *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	sprintf(path, "/tmp/perf-%d.map", getpid());
	FILE *map = fopen(path, "w");
	run(map, code, "early");
	run(map, code + 64, "late");
	return unlink(path);
}
