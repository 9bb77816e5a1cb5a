"""Plants in JSON for Modern C++."""

from .model import Edit, Plant, Project, Site

PROJECT = Project(
    name="nlohmann-json",
    language="c++",
    packages=("nlohmann-json3-dev",),
    program="orders",
    sources=(("/usr/include/nlohmann", "include/nlohmann"),),
)

JSON = "include/nlohmann/json.hpp"
LEXER = "include/nlohmann/detail/input/lexer.hpp"
OUTPUT = "include/nlohmann/detail/output/output_adapters.hpp"
SERIALIZER = "include/nlohmann/detail/output/serializer.hpp"

PLANTS = (
    Plant(
        project=PROJECT.name,
        kind="linear search in place of a map lookup",
        metric="time",
        functions=("at",),
        edits=(
            Edit(
                JSON,
                "auto it = m_value.object->find(key);\n"
                "        if (it == m_value.object->end())\n"
                "        {\n"
                '            JSON_THROW(out_of_range::create(403, detail::concat("key \'", key, "\' not '
                'found"), this));\n'
                "        }\n"
                "        return it->second;",
                "for (const auto& member : *m_value.object)\n"
                "        {\n"
                "            if (member.first == key)\n"
                "            {\n"
                "                return member.second;\n"
                "            }\n"
                "        }\n"
                '        JSON_THROW(out_of_range::create(403, detail::concat("key \'", key, "\' not found"), this));',
            ),
        ),
        sites=(
            Site(JSON, "for (const auto& member : *m_value.object)"),
            Site(JSON, "if (member.first == key)"),
        ),
    ),
    Plant(
        project=PROJECT.name,
        kind="concatenation in place of an append",
        metric="time",
        functions=("write_characters",),
        edits=(Edit(OUTPUT, "str.append(s, length);", "str = str + StringType(s, length);"),),
        sites=(Site(OUTPUT, "str = str + StringType(s, length);"),),
    ),
    Plant(
        project=PROJECT.name,
        kind="table rebuilt on every call of an inlined function",
        metric="time",
        functions=("decode",),
        edits=(
            Edit(
                SERIALIZER,
                "static const std::array<std::uint8_t, 400> utf8d =",
                "const std::array<std::uint8_t, 400> utf8d =",
            ),
        ),
        sites=(Site(SERIALIZER, "const std::array<std::uint8_t, 400> utf8d ="),),
    ),
    Plant(
        project=PROJECT.name,
        kind="string stream for every number",
        metric="time",
        functions=("strtof",),
        edits=(
            Edit(
                LEXER,
                "#include <string>",
                "#include <sstream> // istringstream\n#include <string>",
            ),
            Edit(
                LEXER,
                "f = std::strtod(str, endptr);",
                "std::istringstream stream(str);\n"
                "        stream.imbue(std::locale::classic());\n"
                "        stream >> f;\n"
                "        *endptr = const_cast<char*>(str) + std::char_traits<char>::length(str);",
            ),
        ),
        sites=(
            Site(LEXER, "std::istringstream stream(str);"),
            Site(LEXER, "stream.imbue("),
            Site(LEXER, "stream >> f;"),
        ),
    ),
    Plant(
        project=PROJECT.name,
        kind="list passed by value",
        metric="time",
        functions=("scan_string",),
        edits=(
            Edit(
                LEXER,
                "#include <string>",
                "#include <list> // list\n#include <string>",
            ),
            Edit(
                LEXER,
                "next_byte_in_range(std::initializer_list<char_int_type> ranges)",
                "next_byte_in_range(std::list<char_int_type> ranges)",
            ),
        ),
        sites=(Site(LEXER, "next_byte_in_range({0x80, 0xBF})"),),
    ),
    Plant(
        project=PROJECT.name,
        kind="oversized reserve through new",
        metric="memory",
        functions=("output_string_adapter",),
        edits=(
            Edit(
                OUTPUT,
                ": str(s)\n    {}",
                ": str(s)\n    {\n        str.reserve(4096);\n    }",
            ),
        ),
        sites=(Site(OUTPUT, "str.reserve(4096);"),),
    ),
    Plant(
        project=PROJECT.name,
        kind="leaked strings from new",
        metric="memory",
        functions=("create",),
        edits=(
            Edit(JSON, "std::allocator_traits<decltype(alloc)>::deallocate(alloc, string, 1);", "string = nullptr;"),
        ),
        sites=(Site(JSON, "obj(AllocatorTraits::allocate(alloc, 1), deleter);"),),
    ),
)
