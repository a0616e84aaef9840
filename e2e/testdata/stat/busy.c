// busy MODE N does N of something.
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

static void fault(long pages) {
    long page = getpagesize();
    volatile char *memory = mmap(0, pages * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)memory, pages * page, MADV_NOHUGEPAGE);
    for (long i = 0; i < pages; i++) memory[i * page] = 1;
}

static pthread_barrier_t go;

static void *worker(void *unused) {
    prctl(PR_SET_NAME, "a,b\n\033[31m\"");
    pthread_barrier_wait(&go);
    pthread_barrier_wait(&go);
    fault(10);
    pthread_barrier_wait(&go);
    pause();
    return unused;
}

// Its threads each make 10 page faults once SIGUSR1 comes. It ends when its input does.
static void threads(long n) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    sigprocmask(SIG_BLOCK, &set, 0);
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    pthread_barrier_init(&go, 0, n + 1);
    for (long i = 0; i < n; i++) {
        pthread_t thread;
        if (pthread_create(&thread, &small, worker, 0)) abort();
    }
    pthread_barrier_wait(&go);
    dprintf(1, "ready\n");
    sigwaitinfo(&set, 0);
    pthread_barrier_wait(&go);
    pthread_barrier_wait(&go);
    fclose(fopen("done", "w"));
    getchar();
}

int main(int argc, char **argv) {
    for (int i = 1; i + 1 < argc; i += 2) {
        long n = atol(argv[i + 1]);
        if (!strcmp(argv[i], "faults")) fault(n);
        if (!strcmp(argv[i], "milliseconds")) usleep(1000 * n);
        if (!strcmp(argv[i], "threads")) threads(n);
        if (!strcmp(argv[i], "naps"))
            while (n--) usleep(200);
    }
}
