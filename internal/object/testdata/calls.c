// Calls two functions of the C library through the PLT, and needs no headers or libraries to link.
long labs(long);
unsigned long strlen(const char *);

static long twice(long x) { return 2 * labs(x); }

long measure(const char *text) { return twice(strlen(text)); }
