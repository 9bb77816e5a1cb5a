/* The branch fills a large table from a different seed and makes the same
   scattered reads, so its cost does not change. */
#include <stdint.h>
#include <stdio.h>

#define CHANGED 0
#define COUNT (1u << 22)

static uint32_t table[COUNT];

int main(void) {
    uint32_t seed = CHANGED ? 23 : 17;
    for (uint32_t i = 0; i < COUNT; i++)
        table[i] = i * 2654435761u + seed;
    uint32_t state = 1, total = 0;
    for (long step = 0; step < 25000000; step++) {
        state = state * 1664525u + 1013904223u;
        total += table[state >> 10];
    }
    printf("%u\n", total);
    return 0;
}
