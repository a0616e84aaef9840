// A program whose render gets slower in a callee when built with -DNEW, which also moves every line down by ten.
#include <string.h>

#ifdef NEW
#line 108
#else
#line 100
#endif
static char text[4096];
static const char *volatile special = "<>&";

__attribute__((noinline)) unsigned parse(void) {
  unsigned n = 0;
  for (const char *s = text; *s; s++) n = n * 31 + *s; // 106
  return n;
}

static inline __attribute__((always_inline)) int allowed(int c) {
#ifdef NEW
  return !strchr(special, c) && !strrchr(special, c) && !memchr(special, c, 3); // 122
#else
  return c != '<';
#endif
}

__attribute__((noinline)) unsigned render(void) {
  unsigned n = 0;
  for (const char *s = text; *s; s++) n = n * 7 + allowed(*s); // 120
  return n;
}

int main(void) {
  volatile unsigned n = 0;
  memset(text, 'a', sizeof text - 1);
  for (int i = 0; i < 12000; i++) {
    text[i % 4000] ^= 2;
    n += parse() + render(); // 129
  }
  return 0;
}
