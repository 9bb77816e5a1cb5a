/* The branch makes the same number of dependent look-ups in a table that is
   twice as large, so more of them miss the CPU caches. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define CHANGED 0

int main(void) {
    uint32_t count = CHANGED ? 1u << 18 : 1u << 17;
    uint32_t *next = malloc(count * sizeof *next);
    if (!next)
        return 1;
    /* This recurrence visits every entry before it repeats. */
    for (uint32_t i = 0; i < count; i++)
        next[i] = (i * 1664525u + 1013904223u) % count;
    uint32_t position = 0;
    for (long step = 0; step < 32000000; step++)
        position = next[position];
    printf("%u\n", position);
    free(next);
    return 0;
}
