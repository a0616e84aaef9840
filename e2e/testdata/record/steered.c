// A workload that steers its own measurement. Usage: steered ORDERS ACKS STEP...
// A step is an order, or "in N", "out N" for that many page faults in a function of that name,
// "nap MS" for a sleep, "mark" for one fault in that function, or "await PATTERN" to wait for a file.
#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static char *page;

#define TOUCHER(name, value) \
	__attribute__((noinline)) void name(long count) { \
		while (count--) { \
			*(volatile char *)page = value; \
			madvise(page, 4096, MADV_DONTNEED); \
		} \
	}

TOUCHER(in, 1)
TOUCHER(out, 2)
TOUCHER(mark, 3)

int main(int argc, char **argv) {
	int orders = open(argv[1], O_WRONLY), acks = open(argv[2], O_RDONLY);
	page = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	for (int i = 3; i < argc; i++) {
		char *step = argv[i], ack[5];
		glob_t found;
		if (!strcmp(step, "in"))
			in(atol(argv[++i]));
		else if (!strcmp(step, "out"))
			out(atol(argv[++i]));
		else if (!strcmp(step, "mark"))
			mark(1);
		else if (!strcmp(step, "nap"))
			usleep(1000 * atol(argv[++i]));
		else if (!strcmp(step, "await"))
			for (i++; glob(argv[i], 0, 0, &found);)
				usleep(1000);
		// Orders end in turn with a NUL and with nothing, and the answer is read as programs written for perf do.
		else if (write(orders, step, strlen(step) + i % 2) < 0 || read(acks, ack, 5) != 5 || strcmp(ack, "ack\n"))
			return 9;
	}
	return 0;
}
