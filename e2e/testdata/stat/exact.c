// A program with no start-up code, so that all its events are known. Build it with -static -nostartfiles.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { USER_FAULTS = 3000, KERNEL_FAULTS = 700, CALLS = 500, WRITES = 1234, READS = 66 };

__attribute__((noinline)) static void work(void) {
    long page = PAGE, size = (USER_FAULTS + KERNEL_FAULTS) * page;
    volatile char *memory = (char *)syscall(SYS_mmap, 0x10000000L, size, PROT_READ | PROT_WRITE,
                                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1L, 0L);
    syscall(SYS_madvise, memory, size, MADV_NOHUGEPAGE);
    for (long i = 0; i < USER_FAULTS; i++) memory[i * page + 64] = 1;
    // The kernel is the first to touch these pages.
    long zero = syscall(SYS_openat, AT_FDCWD, "/dev/zero", O_RDONLY);
    syscall(SYS_read, zero, memory + USER_FAULTS * page, KERNEL_FAULTS * page);
    for (long i = 0; i < CALLS; i++) syscall(SYS_getpgid, i % 5 == 0);
    for (int i = 0; i < WRITES; i++) memory[0] = 1;
    for (int i = 0; i < READS; i++) (void)memory[0];
}

// With these, it makes CALLS + 5 system calls.
void _start(void) {
    work();
    syscall(SYS_exit_group, 0);
}
