// Loads a BPF program of two functions, attached to nothing, and spends 400 ms in it.
// With an argument it leaves out the BTF. The lines in the BTF are those of a made-up count.bpf.c.
#include <linux/bpf.h>
#include <linux/btf.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define TEXT(name, text) char name[sizeof text];
#define VALUE(name, text) text,
#define STRINGS(each) each(none, "") each(type, "int") each(entry, "entry") each(count, "count_down") each(file, "count.bpf.c") \
	each(call, "return count_down() + bpf_get_prandom_u32();") each(set, "int left = 20;") each(loop, "while (--left);")
struct strings { STRINGS(TEXT) };
#define AT(name) offsetof(struct strings, name)

static struct {
	struct btf_header header;
	__u32 types[13];
	struct strings strings;
} __attribute__((packed)) btf = {
	{BTF_MAGIC, BTF_VERSION, 0, sizeof(struct btf_header), 0, 52, 52, sizeof(struct strings)},
	{AT(type), BTF_KIND_INT << 24, 4, 32, 0, BTF_KIND_FUNC_PROTO << 24, 1, AT(entry), BTF_KIND_FUNC << 24, 2, AT(count), BTF_KIND_FUNC << 24, 2},
	{STRINGS(VALUE)},
};

int main(int argc, char **argv) {
	struct bpf_insn code[] = {
		{BPF_JMP | BPF_CALL, .src_reg = BPF_PSEUDO_CALL, .imm = 2},
		{BPF_JMP | BPF_CALL, .imm = BPF_FUNC_get_prandom_u32},
		{BPF_JMP | BPF_EXIT},
		{BPF_ALU64 | BPF_MOV | BPF_K, .imm = 20},
		{BPF_ALU64 | BPF_SUB | BPF_K, .imm = 1},
		{BPF_JMP | BPF_JNE | BPF_K, .off = -2},
		{BPF_JMP | BPF_EXIT},
	};
	struct bpf_func_info functions[] = {{0, 3}, {3, 4}};
	struct bpf_line_info lines[] = {{0, AT(file), AT(call), 20 << 10}, {3, AT(file), AT(set), 11 << 10}, {4, AT(file), AT(loop), 12 << 10}};
	union bpf_attr attr;
	memset(&attr, 0, sizeof attr);
	attr.btf = (unsigned long)&btf;
	attr.btf_size = sizeof btf;
	int types = argc > 1 ? 0 : syscall(SYS_bpf, BPF_BTF_LOAD, &attr, sizeof attr);

	memset(&attr, 0, sizeof attr);
	attr.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
	attr.insn_cnt = sizeof code / sizeof *code;
	attr.insns = (unsigned long)code;
	attr.license = (unsigned long)"MIT";
	strcpy(attr.prog_name, "entry");
	if (argc == 1) {
		attr.prog_btf_fd = types;
		attr.func_info = (unsigned long)functions, attr.func_info_cnt = 2, attr.func_info_rec_size = sizeof *functions;
		attr.line_info = (unsigned long)lines, attr.line_info_cnt = 3, attr.line_info_rec_size = sizeof *lines;
	}
	int program = syscall(SYS_bpf, BPF_PROG_LOAD, &attr, sizeof attr);
	if (program < 0) {
		perror("bpf");
		return 1;
	}
	while (clock() < CLOCKS_PER_SEC * 4 / 10) {
		static char packet[64];
		memset(&attr, 0, sizeof attr);
		attr.test.prog_fd = program;
		attr.test.data_in = (unsigned long)packet;
		attr.test.data_size_in = sizeof packet;
		attr.test.repeat = 100000;
		syscall(SYS_bpf, BPF_PROG_TEST_RUN, &attr, sizeof attr);
	}
	return 0;
}
