// Runs a real-mode guest on x86 whose exits are known. On each of two virtual CPUs in turn, it does ROUNDS times:
// a write to port 0x10, a CPUID, and a store and a load at 0x8000, where it has no memory. Status 77: no KVM.
#include <fcntl.h>
#include <linux/kvm.h>
#include <pthread.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

enum { ROUNDS = 100 };
static int machine, run_size;

static void *run_cpu(void *number) {
	int cpu = ioctl(machine, KVM_CREATE_VCPU, number);
	struct kvm_run *run = mmap(0, run_size, PROT_READ | PROT_WRITE, MAP_SHARED, cpu, 0);
	struct kvm_sregs special;
	ioctl(cpu, KVM_GET_SREGS, &special);
	special.cs.base = special.cs.selector = 0;
	ioctl(cpu, KVM_SET_SREGS, &special);
	ioctl(cpu, KVM_SET_REGS, &(struct kvm_regs){.rsi = ROUNDS, .rflags = 2});
	while (ioctl(cpu, KVM_RUN, 0) == 0 && (run->exit_reason == KVM_EXIT_IO || run->exit_reason == KVM_EXIT_MMIO))
		;
	return run->exit_reason == KVM_EXIT_HLT ? 0 : run;
}

int main(void) {
	static const unsigned char code[] = {
		0xe6, 0x10,       // out %al, $0x10
		0x0f, 0xa2,       // cpuid
		0xa2, 0x00, 0x80, // mov %al, 0x8000
		0xa0, 0x00, 0x80, // mov 0x8000, %al
		0x4e, 0x75, 0xf3, // dec %si; jnz 0
		0xf4,             // hlt
	};
	int kvm = open("/dev/kvm", O_RDWR);
	if ((machine = ioctl(kvm, KVM_CREATE_VM, 0)) < 0)
		return 77;
	run_size = ioctl(kvm, KVM_GET_VCPU_MMAP_SIZE, 0);
	void *memory = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	memcpy(memory, code, sizeof code);
	ioctl(machine, KVM_SET_USER_MEMORY_REGION, &(struct kvm_userspace_memory_region){.memory_size = 4096, .userspace_addr = (long)memory});
	for (long number = 0; number < 2; number++) {
		pthread_t thread;
		void *failed;
		pthread_create(&thread, 0, run_cpu, (void *)number);
		if (pthread_join(thread, &failed) || failed)
			return 1;
	}
	return 0;
}
