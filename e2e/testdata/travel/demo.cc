// Spends its time in a C++ function with an inlined loop, under a call that never returns, and a little in the kernel.
#include <ctime>
#include <unistd.h>

static volatile unsigned sink;

namespace demo {
static inline __attribute__((always_inline)) void stir() {
	for (int i = 0; i < 20000; i++) sink = sink * 3 + 1;
}

__attribute__((noinline)) void churn(int rounds) {
	while (rounds-- > 0) stir();
}

[[noreturn]] __attribute__((noinline)) void finish() {
	while (clock() < CLOCKS_PER_SEC / 5) {
		churn(10);
		for (int i = 0; i < 200; i++) getppid();
	}
	_exit(0);
}

__attribute__((noinline)) void start() { finish(); }

__attribute__((noinline, used)) void neighbour() { sink = 1; }
}

int main() { demo::start(); }
