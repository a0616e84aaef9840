// Spends CPU time in parse, render and a numbered copy as 2:1:1, or when rebuilt as 1:2:1. The argument is the unit, in milliseconds.
#include <stdlib.h>

#include "../sampled.h"

#define WORK(name, symbol)                  \
	void name(long length) __asm__(symbol); \
	__attribute__((noinline)) void name(long length) { FOR(length) for (volatile int i = 0; i < 100000; i++); }

#ifdef REBUILT
WORK(unused, "moves_the_others")
WORK(copy, "store.isra.1")
enum { PARSE = 1, RENDER = 2 };
#else
WORK(copy, "store.isra.0")
enum { PARSE = 2, RENDER = 1 };
#endif
WORK(parse, "parse")
WORK(render, "render")

int main(int argc, char **argv) {
	long unit = atol(argv[1]);
	parse(PARSE * unit);
	render(RENDER * unit);
	copy(unit);
}
