/* Lets heaptrack follow a program into the programs that it starts, as from a shell script into a benchmark.
 *
 * heaptrack removes its two variables from the environment when it starts. This puts them back, from copies.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

__attribute__((constructor)) static void at_start(void) {
    /* heaptrack starts at the first allocation, which may not have happened yet. */
    void *volatile block = malloc(1);
    free(block);
    const char *libraries = getenv("PERF_COMPARE_PRELOAD"), *files = getenv("PERF_COMPARE_PROFILE");
    if (!libraries || !files)
        return;
    /* A program that replaces this one has the same process id, and needs a file of its own all the same. */
    char next_files[4096];
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    snprintf(next_files, sizeof next_files, "%s-%ld-%ld", files, (long)now.tv_sec, now.tv_nsec);
    /* bash has a setenv of its own, which does nothing this early. */
    __typeof__(&setenv) set = dlsym(RTLD_NEXT, "setenv");
    set("LD_PRELOAD", libraries, 1);
    set("DUMP_HEAPTRACK_OUTPUT", next_files, 1);
}
