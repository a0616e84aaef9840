// Spends 60 ms of CPU time, three calls deep.
#include <time.h>

static volatile unsigned long sink;

__attribute__((noinline)) static void inner(void) {
	for (int i = 0; i < 100000; i++) sink += i;
}

__attribute__((noinline)) static void outer(void) {
	while (clock() < CLOCKS_PER_SEC * 6 / 100) inner();
}

int main(void) {
	outer();
	return 0;
}
