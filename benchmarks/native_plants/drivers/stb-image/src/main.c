/* Encodes pictures as PNG, decodes each several times, and exports each as JPEG. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "stb_image.h"
#include "stb_image_write.h"

enum { WIDTH = 640, HEIGHT = 480, BYTES = WIDTH * HEIGHT * 3, PICTURES = 4, DECODES = 6 };

static unsigned char pixels[BYTES];
static unsigned char png[2 * BYTES];
static int png_size;
static uint32_t seed = 1;

static void draw(int picture)
{
    for (int i = 0; i < BYTES; i++) {
        int x = i / 3 % WIDTH, y = i / 3 / WIDTH;
        seed = seed * 1664525u + 1013904223u;
        pixels[i] = (unsigned char)(x / 4 * (i % 3) + y / 3 + (x / 64 + y / 48 + picture) % 4 * 30 + (seed >> 29));
    }
}

static void collect(void *context, void *data, int size)
{
    (void)context;
    memcpy(png + png_size, data, (size_t)size);
    png_size += size;
}

int main(void)
{
    uint64_t checksum = 0;
    for (int picture = 0; picture < PICTURES; picture++) {
        draw(picture);
        png_size = 0;
        if (!stbi_write_png_to_func(collect, NULL, WIDTH, HEIGHT, 3, pixels, 0))
            return 1;
        for (int round = 0; round < DECODES; round++) {
            int width, height, channels;
            unsigned char *decoded = stbi_load_from_memory(png, png_size, &width, &height, &channels, 3);
            if (!decoded || memcmp(decoded, pixels, BYTES) != 0)
                return 1;
            for (int i = round; i < BYTES; i += 101)
                checksum = checksum * 31 + decoded[i];
            stbi_image_free(decoded);
        }
        if (!stbi_write_jpg("/dev/null", WIDTH, HEIGHT, 3, pixels, 95))
            return 1;
    }
    printf("%llu\n", (unsigned long long)checksum);
    return 0;
}
