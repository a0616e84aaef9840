/* A second unit, with a cold part and a function that the linker can discard. Valid as C and as C++. */
#ifdef __cplusplus
extern "C" {
#endif

static inline unsigned rotate(unsigned x, int by) { return x << by | x >> (32 - by); }

static inline unsigned mix(unsigned sum, unsigned char byte) {
	if (__builtin_expect(sum == 0xdeadbeef, 0))
		__builtin_trap();
	return rotate(sum, 5) * 33 + rotate(byte, 3);
}

#ifndef SMALL
#define TEN(x) x x x x x x x x x x
/* Large enough to reach real code from address 0. */
unsigned discarded(const volatile unsigned char *p, unsigned sum) {
	TEN(TEN(sum = mix(sum, *p); sum = mix(sum, *p); sum = mix(sum, *p);))
	return sum;
}
#endif

unsigned checksum(const void *data, unsigned long size) {
	unsigned sum = 1;
	for (unsigned long i = 0; i < size; i++)
		sum = mix(sum, ((const unsigned char *)data)[i]);
	return sum;
}

#ifdef __cplusplus
}
#endif
