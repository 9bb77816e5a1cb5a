/* The branch has two threads add to a shared total once for each thousand items
   instead of once for each item, so they rarely contend for its mutex. */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>

#define CHANGED 0
#define BATCH (CHANGED ? 1000 : 1)

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static unsigned long total;

static void *add_items(void *unused) {
    uint64_t state = 1;
    unsigned long pending = 0;
    for (long item = 1; item <= 2400000; item++) {
        for (int round = 0; round < 60; round++)
            state = state * 6364136223846793005u + 1;
        pending += state >> 60;
        if (item % BATCH == 0) {
            pthread_mutex_lock(&mutex);
            total += pending;
            pthread_mutex_unlock(&mutex);
            pending = 0;
        }
    }
    return unused;
}

int main(void) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, add_items, NULL))
        return 1;
    add_items(NULL);
    pthread_join(thread, NULL);
    printf("%lu\n", total);
    return 0;
}
