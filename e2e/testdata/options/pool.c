// Named threads and a second process that each spin for some CPU time, under a recursive function. Build it with -O0.
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static volatile unsigned long sink;

void spin(long milliseconds) {
	for (struct timespec used = {0}; used.tv_nsec < milliseconds * 1000000; clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used))
		for (int i = 0; i < 200000; i++) sink += i;
}

void descend(int depth, long milliseconds) {
	if (depth) descend(depth - 1, milliseconds);
	else spin(milliseconds);
}

void *work(void *name) {
	prctl(PR_SET_NAME, name);
	descend(2, 30);
	return 0;
}

int main(void) {
	char *names[] = {"pool-1", "pool-22"};
	pthread_t threads[2];
	descend(1, 20);
	if (fork() == 0) {
		spin(15);
		_exit(0);
	}
	for (int i = 0; i < 2; i++) pthread_create(&threads[i], 0, work, names[i]);
	for (int i = 0; i < 2; i++) pthread_join(threads[i], 0);
	wait(0);
}
