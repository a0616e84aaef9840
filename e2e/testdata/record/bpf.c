// Loads a BPF program, attached to nothing, and spends 100 ms in it. With an argument, it first waits as work.c does.
#include <fcntl.h>
#include <linux/bpf.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int main(int argc, char **argv) {
	struct bpf_insn code[] = {
		{BPF_ALU64 | BPF_MOV | BPF_K, .imm = 2000},
		{BPF_ALU64 | BPF_SUB | BPF_K, .imm = 1},
		{BPF_JMP | BPF_JNE | BPF_K, .off = -2},
		{BPF_JMP | BPF_EXIT},
	};
	union bpf_attr attr;
	memset(&attr, 0, sizeof attr);
	attr.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
	attr.insn_cnt = sizeof code / sizeof *code;
	attr.insns = (unsigned long)code;
	attr.license = (unsigned long)"MIT";
	strcpy(attr.prog_name, "count_down");
	int program = syscall(SYS_bpf, BPF_PROG_LOAD, &attr, sizeof attr);
	char compiles = '1';
	read(open("/proc/sys/net/core/bpf_jit_enable", O_RDONLY), &compiles, 1);
	if (program < 0 || compiles == '0' || access("/proc/sys/net/core/bpf_jit_enable", F_OK)) {
		perror("bpf");
		return 1;
	}
	if (argc == 1)
		return 0;

	sigset_t go;
	int caught;
	sigemptyset(&go);
	sigaddset(&go, SIGUSR1);
	sigprocmask(SIG_BLOCK, &go, 0);
	close(creat("ready", 0666));
	sigwait(&go, &caught);
	for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;) {
		static char packet[64];
		memset(&attr, 0, sizeof attr);
		attr.test.prog_fd = program;
		attr.test.data_in = (unsigned long)packet;
		attr.test.data_size_in = sizeof packet;
		attr.test.repeat = 1000;
		syscall(SYS_bpf, BPF_PROG_TEST_RUN, &attr, sizeof attr);
	}
	return 0;
}
