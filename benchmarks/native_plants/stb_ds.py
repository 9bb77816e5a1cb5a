"""Plants in the stb dynamic arrays and hash maps."""

from .model import Edit, Plant, Project, Site

PROJECT = Project(
    name="stb-ds",
    language="c",
    packages=("libstb-dev",),
    program="logindex",
    sources=(("/usr/include/stb/stb_ds.h", "include/stb_ds.h"),),
)

HEADER = "include/stb_ds.h"

PLANTS = (
    Plant(
        project=PROJECT.name,
        kind="strlen in a loop",
        metric="time",
        functions=("stbds_stralloc",),
        edits=(
            Edit(
                HEADER,
                "a->remaining -= len;\n  memmove(p, str, len);",
                "a->remaining -= len;\n  for (size_t i=0; i <= strlen(str); ++i)\n    p[i] = str[i];",
            ),
        ),
        sites=(Site(HEADER, "i <= strlen(str);"),),
    ),
    Plant(
        project=PROJECT.name,
        kind="hash of only a prefix of the key",
        metric="time",
        functions=("stbds_is_key_equal",),
        edits=(
            Edit(
                HEADER,
                "  while (*str)\n",
                "  char *end = str + 28;\n  while (*str && str < end)\n",
            ),
        ),
        sites=(Site(HEADER, "return 0==strcmp((char *) key,"),),
    ),
    Plant(
        project=PROJECT.name,
        kind="copy of the whole array at each small growth step",
        metric="time",
        functions=("stbds_arrgrowf",),
        edits=(
            Edit(HEADER, "min_cap = 2 * stbds_arrcap(a);", "min_cap += 4;"),
            Edit(HEADER, "b = STBDS_REALLOC(NULL, (a) ? stbds_header(a) : 0,", "b = STBDS_REALLOC(NULL, 0,"),
            Edit(
                HEADER,
                "b = (char *) b + sizeof(stbds_array_header);",
                "if (a) {\n"
                "    memcpy(b, stbds_header(a), elemsize * stbds_arrlen(a) + sizeof(stbds_array_header));\n"
                "    STBDS_FREE(NULL, stbds_header(a));\n"
                "  }\n"
                "  b = (char *) b + sizeof(stbds_array_header);",
            ),
        ),
        sites=(
            Site(HEADER, "memcpy(b, stbds_header(a),"),
            Site(HEADER, "b = STBDS_REALLOC(NULL, 0,"),
        ),
    ),
    Plant(
        project=PROJECT.name,
        kind="oversized first capacity in realloc",
        metric="memory",
        functions=("stbds_arrgrowf",),
        edits=(
            Edit(
                HEADER,
                "(min_cap < 4)\n    min_cap = 4;",
                "(min_cap < 256)\n    min_cap = 256;",
            ),
        ),
        sites=(Site(HEADER, "b = STBDS_REALLOC(NULL, (a) ?"),),
    ),
    Plant(
        project=PROJECT.name,
        kind="larger growth factor of a hash index",
        metric="memory",
        functions=("stbds_make_hash_index",),
        edits=(
            Edit(HEADER, "table->slot_count*2;", "table->slot_count*8;"),
            Edit(HEADER, "= slot_count - (slot_count>>2);", "= slot_count >> 3;"),
        ),
        sites=(Site(HEADER, "t = (stbds_hash_index *) STBDS_REALLOC("),),
    ),
)
