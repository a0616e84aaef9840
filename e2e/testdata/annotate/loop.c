// Spends 80 ms in spin, whose line 17 divides, and about a fifth of that in leaf. It never calls idle.
#include <stdio.h>
#include <time.h>

volatile long sink, divisor = 3;

__attribute__((noinline)) long leaf(long x) { return (x ^ sink) / divisor / divisor / divisor / divisor; }

__attribute__((noinline, used)) long idle(long x) { return x + sink; }

__attribute__((noinline)) long spin(long n)
{
	long sum = 0;
	/* the hot loop */
	for (long i = 0; i < n; i++) {
		if (i & 7)
			sum += sum / divisor / divisor + i;
		else
			sum = leaf(sum);
	}
	fflush(stdout);
	return sum;
}

int main(void)
{
	while (clock() < CLOCKS_PER_SEC * 8 / 100)
		sink = spin(200000);
	return 0;
}
