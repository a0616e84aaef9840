// A clock for programs whose samples are counted.
#include <time.h>

// Returns the thread's CPU time in microseconds, less its stalls. While a virtual CPU is paused or serves interrupts, the
// thread's clock can run on with no samples taken. Call it several times a millisecond: a longer step counts as one.
static long sampled_time(void) {
	static __thread long last, total;
	struct timespec used;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	long now = used.tv_sec * 1000000 + used.tv_nsec / 1000;
	total += now - last < 1000 ? now - last : 1000;
	last = now;
	return total;
}

// Repeats a statement for some milliseconds of that time.
#define FOR(milliseconds) for (long end = sampled_time() + 1000 * (milliseconds); sampled_time() < end;)
