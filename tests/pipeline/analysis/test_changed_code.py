"""Which edits count as changed code."""

import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.analysis.changed_code.comments import differ_only_in_comments
from pipeline.analysis.changed_code.statements import changed_lines

PROGRAM = textwrap.dedent('''\
    import os

    def first(items):
        """Add them up."""
        total = 0
        for item in items:
            total += item
        if total > 9:
            print("large")
            total = 9
        return total

    class Shape:
        def area(self):
            return os.sep
''')


def changed(old, new):
    """For each changed line, its function and the lines that show whether it ran."""
    lines = changed_lines(PROGRAM.encode(), PROGRAM.replace(old, new).encode())
    return [(line.function, line.witness.first, line.witness.last) for line in lines]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("total = 0", "total = 0  # so far"),
        ("Add them up.", "Sum.\n\n    At length.\n    "),
        ('print("large")', "print(\n            'large',\n        )"),
        ("\n", "\r\n"),
        (PROGRAM, "\ufeff" + PROGRAM),
    ],
)
def test_comments_docstrings_and_layout_are_no_change(old, new):
    assert changed(old, new) == []


def test_an_edit_is_its_own_witness_and_a_def_line_needs_its_body():
    assert changed("total += item", "total += 2 * item") == [("first", 7, 7)]
    assert changed("def area(self):", "def area(self, unit=1):") == [("Shape.area", 14, 15)]


def test_moving_a_statement_into_a_loop_is_a_change():
    assert changed("    return total", "        return total") == [("first", 11, 11)]


def test_a_deletion_counts_by_a_neighbour_in_its_own_block():
    assert changed('        print("large")\n', "") == [("first", 9, 9)]
    assert changed("        total = 9\n", "") == [("first", 9, 9)]
    assert changed('    if total > 9:\n        print("large")\n        total = 9\n', "") == [("first", 8, 8)]


def test_a_deleted_function_is_watched_on_the_baseline():
    (line,) = changed_lines(PROGRAM.encode(), PROGRAM.partition("class")[0].encode())
    assert (line.function, line.on_baseline, line.witness) == ("Shape.area", True, ("area", 14, 15))


def test_an_import_is_a_mere_declaration_unless_unchanged_code_uses_it():
    def is_declaration(text):
        return changed_lines(PROGRAM.encode(), PROGRAM.replace("import os", text).encode())[0].is_declaration

    assert is_declaration("import os, json") and not is_declaration("import posixpath as os")


@given(st.lists(st.sampled_from(PROGRAM.splitlines(keepends=True)), max_size=12).map("".join) | st.text())
def test_any_text_gives_lines_within_it_or_none(text):
    source = text.encode(errors="replace")
    assert changed_lines(source, source) in ([], None)
    for old, new in ((PROGRAM.encode(), source), (source, PROGRAM.encode())):
        for line in changed_lines(old, new) or ():
            assert 1 <= line.witness.first <= len((old if line.on_baseline else new).splitlines()) + 1


@pytest.mark.parametrize(
    ("name", "old", "new", "is_comment"),
    [
        ("a.cpp", "int a;\n", "// Why.\nint a;  /* More\n on it. */\n", True),
        ("a.hip", "int a;\n", "int a; // Why.\n", True),
        ("a.rs", "fn a() {}\n", "/// Why.\nfn a() {}\n", True),
        ("a.js", "let a;\n", "/** Why. */\nlet a;\n", True),
        ("a.yaml", "a: 1\n", "# Why.\na: 1\n", True),
        ("CMakeLists.txt", "project(a)\n", "# Why.\nproject(a)\n", True),
        ("a.c", "#define A 1\n", "#define A 2\n", False),
        ("a.c", "#include <a.h>\n", "#include <b.h>\n", False),
        ("a.c", "#if 0\nint a;\n#endif\n", "#if 1\nint a;\n#endif\n", False),
        ("a.c", 'char *a = "// 1";\n', 'char *a = "// 2";\n', False),
        ("a.go", "func a() {}\n", "//go:noinline\nfunc a() {}\n", False),
        ("a.sh", "#!/bin/sh\necho\n", "#!/bin/bash\necho\n", False),
        ("a.txt", "a\n", "a\n\n", False),
    ],
)
def test_other_languages_comments(name, old, new, is_comment):
    assert differ_only_in_comments(name, old, new) == is_comment
