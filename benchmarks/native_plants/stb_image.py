"""Plants in the stb image decoder and encoder, which the project builds as a shared library."""

from .model import Edit, Plant, Project, Site

PROJECT = Project(
    name="stb-image",
    language="c",
    packages=("libstb-dev",),
    program="transcode",
    sources=(
        ("/usr/include/stb/stb_image.h", "include/stb_image.h"),
        ("/usr/include/stb/stb_image_write.h", "include/stb_image_write.h"),
    ),
)

READER = "include/stb_image.h"
WRITER = "include/stb_image_write.h"

PLANTS = (
    Plant(
        project=PROJECT.name,
        kind="flush after every write, in a shared library",
        metric="time",
        functions=("stbi__stdio_write",),
        edits=(
            Edit(
                WRITER,
                "fwrite(data,1,size,(FILE*) context);",
                "fwrite(data,1,size,(FILE*) context);\n   fflush((FILE*) context);",
            ),
        ),
        sites=(Site(WRITER, "fflush((FILE*) context);"),),
    ),
    Plant(
        project=PROJECT.name,
        kind="redundant validation pass, in a shared library",
        metric="time",
        functions=("stbi__png_crc",),
        edits=(
            Edit(
                READER,
                "static int stbi__parse_png_file(",
                "static stbi__uint32 stbi__png_crc(stbi__uint32 crc, const stbi_uc *data, stbi__uint32 length)\n"
                "{\n"
                "   stbi__uint32 i;\n"
                "   int bit;\n"
                "   for (i=0; i < length; ++i) {\n"
                "      crc ^= data[i];\n"
                "      for (bit=0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) ? 0xEDB88320u : 0);\n"
                "   }\n"
                "   return crc;\n"
                "}\n"
                "\n"
                "static int stbi__parse_png_file(",
            ),
            Edit(
                READER,
                "ioff += c.length;\n            break;",
                "{\n"
                '               stbi__uint32 crc = stbi__png_crc(~0u, (const stbi_uc *) "IDAT", 4);\n'
                "               crc = ~stbi__png_crc(crc, z->idata+ioff, c.length);\n"
                '               if (crc != stbi__get32be(s)) return stbi__err("bad CRC","Corrupt PNG");\n'
                "            }\n"
                "            ioff += c.length;\n"
                "            continue;",
            ),
        ),
        sites=(
            Site(READER, "crc ^= data[i];"),
            Site(READER, "for (bit=0; bit < 8; ++bit) crc"),
        ),
    ),
    Plant(
        project=PROJECT.name,
        kind="lost early exit in an inlined function, in a shared library",
        metric="time",
        functions=("stbiw__zlib_countm",),
        edits=(
            Edit(
                WRITER,
                "   for (i=0; i < limit && i < 258; ++i)\n      if (a[i] != b[i]) break;\n",
                "   int first = limit < 16 ? limit : 16;\n"
                "   for (i=first-1; i >= 0; --i)\n"
                "      if (a[i] != b[i]) first = i;\n"
                "   if (first < 16) return first;\n"
                "   for (i=16; i < limit && i < 258; ++i)\n"
                "      if (a[i] != b[i]) break;\n",
            ),
        ),
        sites=(
            Site(WRITER, "for (i=first-1; i >= 0; --i)"),
            Site(WRITER, "if (a[i] != b[i]) first = i;"),
        ),
    ),
    Plant(
        project=PROJECT.name,
        kind="longer hash chains after a changed limit, in a shared library",
        metric="time",
        functions=("stbi_zlib_compress",),
        edits=(Edit(WRITER, "if (quality < 5) quality = 5;", "if (quality < 64) quality = 64;"),),
        sites=(
            Site(WRITER, "for (j=0; j < n; ++j) {", "int n = stbiw__sbcount(hlist);"),
            Site(WRITER, "if (hlist[j]-data > i-32768)"),
            Site(WRITER, "for (j=0; j < n; ++j) {", "h = stbiw__zhash(data+i+1)"),
            Site(WRITER, "if (hlist[j]-data > i-32767)"),
        ),
    ),
    Plant(
        project=PROJECT.name,
        kind="logarithm for every byte, in a shared library",
        metric="time",
        functions=("stbi_write_png_to_mem",),
        edits=(
            Edit(
                WRITER,
                "est += abs((signed char) line_buffer[i]);",
                "est += (int) (16 * log2(1 + abs((signed char) line_buffer[i])));",
            ),
        ),
        sites=(Site(WRITER, "est += (int) (16 * log2("),),
    ),
    Plant(
        project=PROJECT.name,
        kind="leaked buffer from malloc, in a shared library",
        metric="memory",
        functions=("stbi__malloc",),
        edits=(Edit(READER, "STBI_FREE(z->expanded); z->expanded = NULL;", "z->expanded = NULL;"),),
        sites=(Site(READER, "return STBI_MALLOC(size);"),),
    ),
)
