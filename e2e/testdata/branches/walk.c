// Never run: tests follow its branches in the disassembly, and write the records that hardware would.
long table[512];
long counter = 1;

__attribute__((noinline)) long step(long n) {
	if (n & 1)
		return 3 * n + counter;
	return n / 2;
}

__attribute__((noinline)) long total(long n) {
	long sum = 0;
	for (long i = 0; i < n; i++)
		sum += table[i & 511];
	return sum;
}

__attribute__((noinline)) long search(long n) {
	while (n > 1) {
		n = step(n);
		if (n % 7 == 0)
			counter += total(n);
	}
	return n;
}

int main(int argc, char **argv) {
	for (;;)
		table[search(argc++) & 511] += total(argc);
}
