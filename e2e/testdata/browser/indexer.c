// A small text indexer with two threads. It runs until each has used the milliseconds of CPU time in its argument.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define APART __attribute__((noinline, noclone))
enum { SIZE = 1 << 15, WORDS = 1 << 11 };

static long budget;
static volatile unsigned sink;

static int has_time(void) {
	struct timespec used;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	return used.tv_sec * 1000 + used.tv_nsec / 1000000 < budget;
}

APART unsigned hash_bytes(const char *bytes, int size) {
	unsigned hash = 2166136261;
	for (int i = 0; i < size; i++) {
		hash ^= (unsigned char)bytes[i];
		hash *= 16777619;
	}
	return hash;
}

APART void read_text(char *text) {
	unsigned state = sink;
	for (int i = 0; i < SIZE; i++) {
		state = state * 1103515245 + 12345;
		text[i] = (state >> 16) % 16 ? 'a' + (state >> 20) % 26 : ' ';
	}
}

APART void add_word(unsigned *index, const char *word, int size) { index[hash_bytes(word, size) % WORDS]++; }

APART void split_words(const char *text, unsigned *index) {
	for (int start = 0, i = 0; i < SIZE; i++)
		if (text[i] == ' ') {
			add_word(index, text + start, i - start);
			start = i + 1;
		}
}

static int by_count(const void *a, const void *b) { return *(const int *)b - *(const int *)a; }

APART void rank_words(unsigned *index) { qsort(index, WORDS, sizeof *index, by_count); }

APART void build_index(char *text) {
	unsigned index[WORDS] = {0};
	read_text(text);
	split_words(text, index);
	rank_words(index);
	sink += index[0];
}

APART void pack_runs(const char *text, char *packed) {
	for (int i = 1; i < SIZE; i++)
		if (text[i] != text[i - 1]) *packed++ = text[i];
}

APART void write_block(const char *text) {
	char packed[SIZE] = {0};
	pack_runs(text, packed);
	sink += hash_bytes(packed, SIZE);
	sink += hash_bytes(text, SIZE);
}

APART void *store(void *unused) {
	static char text[SIZE];
	pthread_setname_np(pthread_self(), "writer");
	for (read_text(text); has_time();)
		for (int i = 0; i < 20; i++) write_block(text);
	return unused;
}

int main(int argc, char **argv) {
	static char text[SIZE];
	pthread_t writer;
	budget = argc > 1 ? atol(argv[1]) : 300;
	pthread_create(&writer, NULL, store, NULL);
	while (has_time())
		for (int i = 0; i < 5; i++) build_index(text);
	return pthread_join(writer, NULL);
}
