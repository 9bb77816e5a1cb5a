"""Plants in the Rust crate miniz_oxide. The driver compresses in a worker thread and decompresses in the main one."""

from .model import Edit, Plant, Project, Site

PROJECT = Project(
    name="miniz-oxide",
    language="rust",
    packages=("librust-miniz-oxide-dev", "librust-adler-dev"),
    program="archive",
    sources=(
        ("/usr/share/cargo/registry/miniz_oxide-0.6.2/src", "crates/miniz_oxide/src"),
        ("/usr/share/cargo/registry/adler-1.0.2/src", "crates/adler/src"),
    ),
)

DEFLATE = "crates/miniz_oxide/src/deflate/core.rs"
INFLATE = "crates/miniz_oxide/src/inflate/mod.rs"
SHARED = "crates/miniz_oxide/src/shared.rs"

PLANTS = (
    Plant(
        project=PROJECT.name,
        kind="division in place of a mask, in a worker thread",
        metric="time",
        functions=("find_match",),
        edits=(
            Edit(
                DEFLATE,
                "pub max_probes: [u32; 2],",
                "pub max_probes: [u32; 2],\n    pub window_size: usize,",
            ),
            Edit(
                DEFLATE,
                "max_probes: probes_from_flags(flags),",
                "max_probes: probes_from_flags(flags),\n            window_size: LZ_DICT_SIZE,",
            ),
            Edit(DEFLATE, "next_probe_pos & LZ_DICT_SIZE_MASK;", "next_probe_pos % self.window_size;"),
        ),
        sites=(Site(DEFLATE, "next_probe_pos % self.window_size;"),),
    ),
    Plant(
        project=PROJECT.name,
        kind="atomic counter in a hot loop, in a worker thread",
        metric="time",
        functions=("find_match",),
        edits=(
            Edit(
                DEFLATE,
                "struct DictOxide {",
                "/// The number of hash chain entries that all compressors have examined.\n"
                "pub static PROBES: core::sync::atomic::AtomicU64 = core::sync::atomic::AtomicU64::new(0);\n"
                "\n"
                "struct DictOxide {",
            ),
            Edit(
                DEFLATE,
                "let next_probe_pos = self.b.next[",
                "PROBES.fetch_add(1, core::sync::atomic::Ordering::Relaxed);\n"
                "                    let next_probe_pos = self.b.next[",
            ),
        ),
        sites=(Site(DEFLATE, "PROBES.fetch_add("),),
    ),
    Plant(
        project=PROJECT.name,
        kind="remainder for every byte of a checksum",
        metric="time",
        functions=("update_adler32",),
        edits=(
            Edit(
                SHARED,
                "let mut hash = adler::Adler32::from_checksum(adler);\n"
                "    hash.write_slice(data);\n"
                "    hash.checksum()",
                "let (mut low, mut high) = (adler & 0xFFFF, adler >> 16);\n"
                "    for &byte in data {\n"
                "        low = (low + u32::from(byte)) % 65521;\n"
                "        high = (high + low) % 65521;\n"
                "    }\n"
                "    (high << 16) | low",
            ),
        ),
        sites=(
            Site(SHARED, "low = (low + u32"),
            Site(SHARED, "high = (high + low)"),
        ),
    ),
    Plant(
        project=PROJECT.name,
        kind="copy of the whole buffer at each small growth step",
        metric="time",
        functions=("decompress_to_vec_inner",),
        edits=(
            Edit(
                INFLATE,
                "ret.len().saturating_mul(2).min(max_output_size);",
                "ret.len().saturating_add(2048).min(max_output_size);",
            ),
            Edit(
                INFLATE,
                "ret.resize(new_len, 0);",
                "let mut grown = vec![0; new_len];\n"
                "                grown[..out_pos].copy_from_slice(&ret[..out_pos]);\n"
                "                ret = grown;",
            ),
        ),
        sites=(
            Site(INFLATE, "let mut grown = vec!["),
            Site(INFLATE, "grown[..out_pos].copy_from_slice("),
        ),
    ),
    Plant(
        project=PROJECT.name,
        kind="larger growth factor of an output buffer",
        metric="memory",
        functions=("decompress_to_vec_inner",),
        edits=(
            Edit(
                INFLATE,
                "ret.len().saturating_mul(2).min(max_output_size);",
                "ret.len().saturating_mul(16).min(max_output_size);",
            ),
        ),
        sites=(Site(INFLATE, "ret.resize(new_len, 0);"),),
    ),
)
