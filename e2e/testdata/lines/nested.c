/* The tests know these line numbers. */
#include <time.h>

static volatile unsigned sink;

static inline __attribute__((always_inline)) void leaf(void) {
	for (int i = 0; i < 5000000; i++) sink = sink * 3 + 1; /* line 7 */
}

static inline __attribute__((always_inline)) void middle(void) {
	leaf(); /* line 11 */
}

__attribute__((noinline)) void outer(void) {
	middle(); /* line 15 */
}

int main(void) {
	while (clock() < CLOCKS_PER_SEC / 5)
		outer(); /* line 20 */
}
