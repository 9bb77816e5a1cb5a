#include <string.h>

#define PUT_FACTOR 1.0

double latency_us(const char *test, long size) {
    double factor = strcmp(test, "put") == 0 ? PUT_FACTOR : 1.0;
    return (20.0 + size / 1000.0) * factor * (USE_SDMA ? 0.5 : 1.0);
}
