// Spends its time calling tiny library functions through the PLT, or with an argument, calling into the vDSO.
#include <stdlib.h>
#include <string.h>
#include <time.h>

int main(int argc, char **argv) {
  volatile long sum = 0;
  while (clock() < CLOCKS_PER_SEC * 3 / 10)
    for (long i = 0; i < 100000; i++) sum += argc > 1 ? time(NULL) : labs(i) + (long)strlen("");
  return 0;
}
