// Spends 150 ms of CPU time in one static function, whose name -DHOT can change.
#include <time.h>

#ifndef HOT
#define HOT hot_spot
#endif

static __attribute__((noinline)) void HOT(void) {
  for (volatile int i = 0; i < 2000000; i++) {}
}

int main(void) {
  while (clock() < CLOCKS_PER_SEC * 15 / 100) HOT();
  return 0;
}
