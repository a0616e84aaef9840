// A small call tree with recursion, a shared leaf and a second process. Build it with -O0.
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

static volatile unsigned long sink;

#define SPIN(millions) for (long i = 0; i < (millions) * 1000000L; i++) sink += i

void leaf(long millions) { SPIN(millions); }

void recurse(int depth) {
	if (depth) recurse(depth - 1);
	else leaf(30);
	SPIN(8);
}

void first(void) {
	leaf(100);
	recurse(2);
}

void second(void) {
	leaf(55);
	SPIN(40);
}

// Its call is its last instruction, so the return address is the first byte of bystander.
__attribute__((noreturn)) void leave(void) {
	SPIN(20);
	_exit(0);
}
void finish(void) { leave(); }
void bystander(void) { sink++; }

int main(int argc, char **argv) {
	if (argc > 1) finish();
	if (syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) == 0) {
		second();
		return 0;
	}
	first();
	syscall(SYS_wait4, -1, 0, 0, 0);
	return 0;
}

// An entry point that leaves out the C library's start and end.
void bare_start(void) { syscall(SYS_exit_group, main(1, 0)); }
