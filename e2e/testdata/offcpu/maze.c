// Takes 50,000 page faults, each under a stack of its own that is 100 frames deep.
#include <stdlib.h>
#include <sys/mman.h>

static volatile char *page;

static void descend(int depth) {
	if (depth == 0)
		*page = 1;
	else if (rand() & 1)
		descend(depth - 1);
	else
		descend(depth - 1);
}

int main(void) {
	page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	for (int i = 0; i < 50000; i++) {
		descend(100);
		madvise((void *)page, 1, MADV_DONTNEED);
	}
}
