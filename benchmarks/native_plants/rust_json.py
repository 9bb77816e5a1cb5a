"""Plants in the Rust crate json."""

from .model import Edit, Plant, Project, Site

PROJECT = Project(
    name="rust-json",
    language="rust",
    packages=("librust-json-dev",),
    program="metrics",
    sources=(("/usr/share/cargo/registry/json-0.12.4/src", "crates/json/src"),),
)

GENERATOR = "crates/json/src/codegen.rs"
OBJECT = "crates/json/src/object.rs"
PARSER = "crates/json/src/parser.rs"

PLANTS = (
    Plant(
        project=PROJECT.name,
        kind="hash of only a prefix of the key",
        metric="time",
        functions=("insert_index", "get"),
        edits=(Edit(OBJECT, "for byte in key {", "for byte in key.iter().take(3) {"),),
        sites=(
            Site(OBJECT, "if hash == node.key.hash && key ==", "pub(crate) fn insert_index("),
            Site(OBJECT, "if hash == node.key.hash && key ==", "pub fn get(&self"),
        ),
    ),
    Plant(
        project=PROJECT.name,
        kind="filtered copy of every string before it is written",
        metric="time",
        functions=("write_string",),
        edits=(
            Edit(
                GENERATOR,
                "for (index, ch) in string.bytes().enumerate() {",
                "let characters: Vec<char> = string.chars().filter(|&ch| ch != '\\u{feff}').collect();\n"
                "        let string = &characters.iter().collect::<String>();\n"
                "\n"
                "        for (index, ch) in string.bytes().enumerate() {",
            ),
        ),
        sites=(
            Site(GENERATOR, "let characters: Vec<char>"),
            Site(GENERATOR, "let string = &characters"),
        ),
    ),
    Plant(
        project=PROJECT.name,
        kind="formatting machinery in place of a fast path",
        metric="time",
        functions=("write_number",),
        edits=(
            Edit(
                GENERATOR,
                "let (positive, mantissa, exponent) = num.as_parts();",
                "let (positive, mantissa, exponent) = num.as_parts();\n"
                "        if exponent == 0 {\n"
                '            let text = format!("{}{}", if positive { "" } else { "-" }, mantissa as f64);\n'
                "            return self.write(text.as_bytes());\n"
                "        }",
            ),
        ),
        sites=(Site(GENERATOR, "let text = format!("),),
    ),
    Plant(
        project=PROJECT.name,
        kind="oversized first capacity of every object",
        metric="memory",
        functions=("with_capacity",),
        edits=(Edit(PARSER, "Object::with_capacity(3)", "Object::with_capacity(24)"),),
        sites=(Site(OBJECT, "store: Vec::with_capacity(capacity)"),),
    ),
)
