/* The branch removes the padding between the counters of two threads, so they
   compete for one cache line whenever they run at the same time. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>

#define CHANGED 0
#define SECOND (CHANGED ? 1 : 16)

static _Alignas(128) atomic_ulong counters[32];

static void *count(void *counter) {
    uint64_t state = 1;
    for (long item = 0; item < 6000000; item++) {
        for (int round = 0; round < 30; round++)
            state = state * 6364136223846793005u + 1;
        atomic_fetch_add((atomic_ulong *)counter, state >> 63);
    }
    return NULL;
}

int main(void) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, count, &counters[SECOND]))
        return 1;
    count(&counters[0]);
    pthread_join(thread, NULL);
    printf("%lu\n", counters[0] + counters[SECOND]);
    return 0;
}
