// Spends a set amount of CPU time in each function: 200 ms, or for slowed as many as the argument says.
#include <stdlib.h>
#include <sys/mman.h>

#include "../sampled.h"

#define PHASE(name, symbol)                 \
	void name(long length) __asm__(symbol); \
	__attribute__((noinline)) void name(long length) { FOR(length) for (volatile int i = 0; i < 200000; i++); }

#ifdef REBUILT
PHASE(unused, "moves_the_others")
PHASE(copied, "copied.constprop.1")
#else
PHASE(copied, "copied.constprop.0")
#endif
PHASE(steady, "steady")
PHASE(slowed, "slowed")

int main(int argc, char **argv) {
	long length = atol(argv[1]);
	char *pages = mmap(0, length << 12, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	for (long i = 0; i < length; i++)
		pages[i << 12] = 1;
	steady(200);
	slowed(length);
	copied(200);
}
