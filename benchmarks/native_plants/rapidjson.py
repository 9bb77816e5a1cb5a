"""Plants in RapidJSON, which the driver runs in a worker thread."""

from .model import Edit, Plant, Project, Site

PROJECT = Project(
    name="rapidjson",
    language="c++",
    packages=("rapidjson-dev",),
    program="mapstats",
    sources=(("/usr/include/rapidjson", "include/rapidjson"),),
)

ALLOCATORS = "include/rapidjson/allocators.h"
DOCUMENT = "include/rapidjson/document.h"
POWERS = "include/rapidjson/internal/pow10.h"
READER = "include/rapidjson/reader.h"
STACK = "include/rapidjson/internal/stack.h"

PLANTS = (
    Plant(
        project=PROJECT.name,
        kind="lock in an inlined template, in a worker thread",
        metric="time",
        functions=("Push",),
        edits=(
            Edit(
                STACK,
                '#include "swap.h"',
                '#include "swap.h"\n#include <mutex>',
            ),
            Edit(
                STACK,
                "char *stackTop_;",
                "std::mutex mutex_;\n    char *stackTop_;",
            ),
            Edit(
                STACK,
                "Reserve<T>(count);\n        return PushUnsafe<T>(count);",
                "mutex_.lock();\n"
                "        Reserve<T>(count);\n"
                "        T* const top = PushUnsafe<T>(count);\n"
                "        mutex_.unlock();\n"
                "        return top;",
            ),
        ),
        sites=(
            Site(STACK, "mutex_.lock();"),
            Site(STACK, "mutex_.unlock();"),
        ),
    ),
    Plant(
        project=PROJECT.name,
        kind="temporary strings in a template, in a worker thread",
        metric="time",
        functions=("StringEqual",),
        edits=(
            Edit(
                DOCUMENT,
                '#include "reader.h"',
                '#include "reader.h"\n#include <string>',
            ),
            Edit(
                DOCUMENT,
                "return (std::memcmp(str1, str2, sizeof(Ch) * len1) == 0);",
                "return std::basic_string<Ch>(str1, len1) == std::basic_string<Ch>(str2, len2);",
            ),
        ),
        sites=(Site(DOCUMENT, "return std::basic_string<Ch>(str1, len1)"),),
    ),
    Plant(
        project=PROJECT.name,
        kind="computation in place of a table, in a worker thread",
        metric="time",
        functions=("Pow10",),
        edits=(
            Edit(
                POWERS,
                '#include "../rapidjson.h"',
                '#include "../rapidjson.h"\n#include <cmath>',
            ),
            Edit(POWERS, "return e[n];", "return n <= 22 ? std::pow(10.0, n) : e[n];"),
        ),
        sites=(Site(POWERS, "std::pow(10.0, n)"),),
    ),
    Plant(
        project=PROJECT.name,
        kind="quadratic check for duplicate keys, in a worker thread",
        metric="time",
        functions=("EndObject",),
        edits=(
            Edit(
                DOCUMENT,
                "stack_.template Top<ValueType>()->SetObjectRaw(",
                "for (SizeType i = 1; i < memberCount; i++) {\n"
                "            const Ch* name = members[i].name.GetString();\n"
                "            for (SizeType j = 0; j < i; j++)\n"
                "                if (std::strcmp(name, members[j].name.GetString()) == 0)\n"
                "                    return false;\n"
                "        }\n"
                "        stack_.template Top<ValueType>()->SetObjectRaw(",
            ),
        ),
        sites=(
            Site(DOCUMENT, "for (SizeType j = 0; j < i; j++)"),
            Site(DOCUMENT, "if (std::strcmp(name, members[j]"),
        ),
    ),
    Plant(
        project=PROJECT.name,
        kind="library call for each character, in a worker thread",
        metric="time",
        functions=("SkipWhitespace",),
        edits=(
            Edit(
                READER,
                "while ((c = s.Peek()) == ' ' || c == '\\n' || c == '\\r' || c == '\\t')",
                'while ((c = s.Peek()) != 0 && std::strchr(" \\n\\r\\t", c))',
            ),
        ),
        sites=(Site(READER, "while ((c = s.Peek()) != 0 && std::strchr("),),
    ),
    Plant(
        project=PROJECT.name,
        kind="spare capacity in every array, in a worker thread",
        metric="memory",
        functions=("Malloc",),
        edits=(
            Edit(
                DOCUMENT,
                "GenericValue* e = static_cast<GenericValue*>(allocator.Malloc(count * sizeof(GenericValue)));",
                "const SizeType room = count < kDefaultArrayCapacity ? kDefaultArrayCapacity : count;\n"
                "            GenericValue* e = static_cast<GenericValue*>(allocator.Malloc(room * "
                "sizeof(GenericValue)));",
            ),
        ),
        sites=(Site(ALLOCATORS, "return std::malloc(size);"),),
    ),
)
