"""Plants in the Rust crate roxmltree and in its tokenizer, xmlparser."""

from .model import Edit, Plant, Project, Site

PROJECT = Project(
    name="roxmltree",
    language="rust",
    packages=("librust-roxmltree-dev", "librust-xmlparser-dev"),
    program="feed",
    sources=(
        ("/usr/share/cargo/registry/roxmltree-0.16.0/src", "crates/roxmltree/src"),
        ("/usr/share/cargo/registry/xmlparser-0.13.5/src", "crates/xmlparser/src"),
    ),
)

CHARACTERS = "crates/xmlparser/src/xmlchar.rs"
PARSER = "crates/roxmltree/src/parse.rs"

PLANTS = (
    Plant(
        project=PROJECT.name,
        kind="strings built only to be compared",
        metric="time",
        functions=("gen_qname_string",),
        edits=(
            Edit(
                PARSER,
                "} => {\n                if prefix.as_str() == XMLNS {",
                '} => {\n                if gen_qname_string(prefix.as_str(), local.as_str()).starts_with("xmlns:") {',
            ),
            Edit(
                PARSER,
                "if prefix != parent_prefix || local != tag_name.local_name {",
                "if gen_qname_string(prefix, local) != gen_qname_string(parent_prefix, tag_name.local_name) {",
            ),
        ),
        sites=(Site(PARSER, 'alloc::format!("{}:{}", prefix, local)'),),
    ),
    Plant(
        project=PROJECT.name,
        kind="linear search in an inlined function",
        metric="time",
        functions=("is_xml_name",),
        edits=(
            Edit(
                CHARACTERS,
                "matches!(*self, b'A'...b'Z' | b'a'...b'z'| b'0'...b'9'| b':' | b'_' | b'-' | b'.')",
                'const NAME_BYTES: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789:_-.";\n'
                "        NAME_BYTES.contains(self)",
            ),
        ),
        sites=(Site(CHARACTERS, "NAME_BYTES.contains(self)"),),
    ),
    Plant(
        project=PROJECT.name,
        kind="clock read for every token",
        metric="time",
        functions=("process_tokens",),
        edits=(
            Edit(
                PARSER,
                "    for token in parser {\n",
                "    let started = std::time::Instant::now();\n"
                "    for token in parser {\n"
                "        if started.elapsed().as_secs() > 3600 {\n"
                "            return Err(Error::NodesLimitReached);\n"
                "        }\n",
            ),
        ),
        sites=(Site(PARSER, "if started.elapsed()"),),
    ),
    Plant(
        project=PROJECT.name,
        kind="owned copy of borrowed text, with room to append",
        metric="memory",
        functions=("append_text",),
        edits=(
            Edit(
                PARSER,
                "BorrowedText::Input(text) => Cow::Borrowed(text),",
                "BorrowedText::Input(text) => {\n"
                "                let mut owned = String::with_capacity(text.len() * 2);\n"
                "                owned.push_str(text);\n"
                "                Cow::Owned(owned)\n"
                "            }",
            ),
        ),
        sites=(Site(PARSER, "let mut owned = String::with_capacity("),),
    ),
)
