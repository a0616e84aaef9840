#include "_cgo_export.h"

static volatile unsigned long sink;

__attribute__((noinline)) void c_leaf(void) {
  unsigned long hash = 1;
  for (long i = 0; i < 250000000; i++) hash = hash * 65599 + (i ^ hash >> 7);
  sink = hash;
}

__attribute__((noinline)) void c_outer(int call_back) {
  call_back ? goCallback() : c_leaf();
  sink++;
}
