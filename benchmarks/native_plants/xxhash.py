"""Plants in xxHash, which the driver runs in a child process."""

from .model import Edit, Plant, Project, Site

PROJECT = Project(
    name="xxhash",
    language="c",
    packages=("libxxhash-dev",),
    program="fingerprint",
    sources=(("/usr/include/xxhash.h", "include/xxhash.h"),),
)

HEADER = "include/xxhash.h"

PLANTS = (
    Plant(
        project=PROJECT.name,
        kind="allocation and copy of unaligned input, in a child process",
        metric="time",
        functions=("XXH64",),
        edits=(
            Edit(
                HEADER,
                "return XXH64_endian_align((const xxh_u8*)input, len, seed, XXH_unaligned);",
                "if (((size_t)input) & 7) {\n"
                "        xxh_u8* const aligned = (xxh_u8*)malloc(len);\n"
                "        if (aligned != NULL) {\n"
                "            XXH64_hash_t hash;\n"
                "            memcpy(aligned, input, len);\n"
                "            hash = XXH64_endian_align(aligned, len, seed, XXH_aligned);\n"
                "            free(aligned);\n"
                "            return hash;\n"
                "    }   }\n"
                "    return XXH64_endian_align((const xxh_u8*)input, len, seed, XXH_unaligned);",
            ),
        ),
        sites=(
            Site(HEADER, "xxh_u8* const aligned ="),
            Site(HEADER, "memcpy(aligned, input, len);"),
            Site(HEADER, "free(aligned);"),
        ),
    ),
    Plant(
        project=PROJECT.name,
        kind="lost fast path for whole blocks, in a child process",
        metric="time",
        functions=("XXH64_update",),
        edits=(
            Edit(
                HEADER,
                "if (state->memsize + len < 32) {",
                "while (p < bEnd) {\n"
                "            ((xxh_u8*)state->mem64)[state->memsize++] = *p++;\n"
                "            if (state->memsize == 32) {\n"
                "                int lane;\n"
                "                for (lane = 0; lane < 4; lane++)\n"
                "                    state->v[lane] = XXH64_round(state->v[lane], XXH_readLE64(state->mem64+lane));\n"
                "                state->memsize = 0;\n"
                "            }\n"
                "        }\n"
                "        if (p == bEnd) return XXH_OK;\n"
                "\n"
                "        if (state->memsize + len < 32) {",
            ),
        ),
        sites=(
            Site(
                HEADER,
                "while (p < bEnd) {\n            ((xxh_u8*)",
            ),
            Site(HEADER, "[state->memsize++] = *p++;"),
            Site(HEADER, "if (state->memsize == 32) {"),
        ),
    ),
    Plant(
        project=PROJECT.name,
        kind="leaked small states, in a child process",
        metric="memory",
        functions=("XXH_malloc",),
        edits=(
            Edit(
                HEADER,
                "XXH64_freeState(XXH64_state_t* statePtr)\n{\n    XXH_free(statePtr);",
                "XXH64_freeState(XXH64_state_t* statePtr)\n"
                "{\n"
                "    if (statePtr != NULL && statePtr->total_len == 0) XXH_free(statePtr);",
            ),
        ),
        sites=(Site(HEADER, "static void* XXH_malloc(size_t s) { return malloc(s); }"),),
    ),
)
