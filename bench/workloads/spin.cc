// spin STEPS walks a table at random, with branches that cannot be predicted. Its work is in proportion to STEPS.
#include <stdint.h>
#include <stdlib.h>

static volatile uint32_t table[1 << 14];

int main(int, char **argv) {
    uint64_t state = 1;
    for (long step = atol(argv[1]); step > 0; step--) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        if (state >> 63) table[state >> 40 & 0x3fff] = step;
        else state += table[state >> 44 & 0x3fff];
    }
}
