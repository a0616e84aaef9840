// Functions with different kinds of frame.
void *volatile escape;
int (*volatile callback)(int);

int saves_registers(int a, int b, int c) { return callback(a) ? callback(b) + a + c : callback(c) * b; }

int sized_at_run_time(int n) {
  escape = __builtin_alloca(n);
  return callback(n) + 1;
}

int realigned(int n) {
  _Alignas(128) char aligned[128];
  escape = aligned;
  escape = __builtin_alloca(n);
  return callback(n) + 1;
}

int main(void) { return 0; }
