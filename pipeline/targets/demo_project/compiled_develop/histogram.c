/* Counts made-up kernel durations in buckets of equal width. */
#include <stdio.h>

enum { DURATIONS = 20000000, BUCKETS = 32, WIDTH_NS = 4096 };

static unsigned next_duration(unsigned long long *state) {
    *state = *state * 6364136223846793005ULL + 1442695040888963407ULL;
    return (unsigned)(*state >> 33) % (BUCKETS * WIDTH_NS);
}

static unsigned bucket_of(unsigned duration_ns) {
    return duration_ns / WIDTH_NS;
}

int main(void) {
    unsigned long long state = 1;
    long counts[BUCKETS] = {0};
    for (long number = 0; number < DURATIONS; number++)
        counts[bucket_of(next_duration(&state))]++;
    for (int bucket = 0; bucket < BUCKETS; bucket++)
        printf("%8d ns %10ld\n", bucket * WIDTH_NS, counts[bucket]);
    return 0;
}
