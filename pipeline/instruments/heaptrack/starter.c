/* Lets heaptrack follow a program into the programs that it starts, as from a shell script into a benchmark.
 *
 * heaptrack removes its two variables from the environment when it starts. This puts them back, from copies.
 */
#include <stdlib.h>

static void restore(const char *name, const char *copy) {
    const char *value = getenv(copy);
    if (value)
        setenv(name, value, 1);
}

__attribute__((constructor)) static void at_start(void) {
    /* heaptrack starts at the first allocation, which may not have happened yet. */
    void *volatile block = malloc(1);
    free(block);
    restore("LD_PRELOAD", "PERF_COMPARE_PRELOAD");
    restore("DUMP_HEAPTRACK_OUTPUT", "PERF_COMPARE_PROFILE");
}
