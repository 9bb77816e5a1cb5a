"""An outside file is a copy of the project's if its name and its content say so, in any language."""

import subprocess

import pytest

from tests.support.program import Repo
from variants.build.copies import copies_among

PARSER = "".join(f"static int parse_{name}(const char *text) {{ return strlen(text); }}\n" for name in "abcdef")
UNRELATED = "".join(f"#define OPTION_{name} enabled_by_{name}\n" for name in "abcdef")


@pytest.fixture
def copies(tmp_path):
    """Gives the project's files that hide a change, when the branch has used all of `outside`."""

    def find(baseline, branch, outside, own_used=()):
        for folder, files in (("baseline", baseline), ("branch", branch), ("outside", outside)):
            Repo(tmp_path / folder).write(files)
        used = [str(path) for path in (tmp_path / "outside").rglob("*") if path.is_file()]
        own = {f"{tmp_path}/branch/{name}" for name in own_used}
        peers = {f"{tmp_path}/branch": [f"{tmp_path}/baseline"]}
        found = copies_among(dict(zip(used, used, strict=True)), own, peers)
        return [copy.own_name for copy in found if copy.hides_a_change]

    return find


@pytest.mark.parametrize(
    ("own", "installed"),
    [
        ("include/lib/parse.h", "usr/include/lib/parse.h"),
        ("src/parse.inl", "opt/lib/include/detail/parse.inl"),
        ("lib/parse.js", "node_modules/lib/lib/parse.js"),
        ("src/parse.rs", "registry/src/index/lib-1.0/src/parse.rs"),
        ("parse.go", "go/pkg/mod/lib@v1/parse.go"),
        ("src/lib/parse.py", "site-packages/lib/parse.py"),
        ("lua/parse.lua", "share/lua/5.4/parse.lua"),
        ("tool.sh", "bin/tool"),
        ("target/word-1.1-SNAPSHOT.jar", "m2/word-1.0.jar"),
    ],
)
def test_an_older_release_is_a_copy_and_a_namesake_is_not(copies, own, installed):
    sides = {own: PARSER}, {own: PARSER + "static int added_by_the_branch(void);\n"}
    assert copies(*sides, {installed: PARSER.replace("parse_a", "older_name")}) == [own]
    assert copies(*sides, {installed: UNRELATED}) == []


@pytest.mark.parametrize(
    ("own", "theirs", "text"),
    [
        ("lib/__init__.py", "site-packages/other/__init__.py", ""),
        ("lib/_version.py", "site-packages/other/_version.py", "__version__ = '1.0'"),
        ("include/version.h", "usr/include/other/version.h", "#define VERSION 1"),
        ("index.js", "node_modules/other/index.js", "module.exports = 1;"),
        ("lib/vendored/six.py", "site-packages/six.py", PARSER),
        ("lib/vendored/textwrap.py", "usr/lib/python3.11/textwrap.py", PARSER),
    ],
)
def test_what_many_packages_have_alike_is_no_copy(copies, own, theirs, text):
    package = {"lib/vendored/__init__.py": ""}
    assert copies({**package, own: text}, {**package, own: f"{text}\nmore = text"}, {theirs: text}) == []


@pytest.mark.parametrize("folder", ["registry/src/index/lib-1.0", "vendor/lib-1.0"])
def test_a_release_that_a_dependency_needs_may_be_used_beside_the_sides_own(copies, folder):
    baseline = {"src/lib.rs": UNRELATED, "src/parse.rs": PARSER, "Cargo.toml": UNRELATED}
    branch = {**baseline, "src/parse.rs": PARSER + "fn added_by_the_branch();"}
    outside = {f"{folder}/{name}": text for name, text in baseline.items()}
    outside["vendor/lib-1.0/.cargo-checksum.json"] = "{}"
    assert copies(baseline, branch, outside, own_used=["src/lib.rs"]) == []
    assert copies(baseline, branch, outside, own_used=["Cargo.toml"]) == ["src/parse.rs"]


def test_a_release_inside_another_package_is_that_packages_own(copies):
    sides = {"lib/parse.js": PARSER}, {"lib/parse.js": PARSER + "function addedByTheBranch() {}"}
    assert copies(*sides, {"lib/node_modules/npm/node_modules/word/lib/parse.js": PARSER}) == []
    assert copies(*sides, {"node_modules/.pnpm/word@1/node_modules/word/lib/parse.js": PARSER}) == ["lib/parse.js"]


@pytest.mark.parametrize(("folder", "found"), [("include/word", ["include/word/parse.h"]), ("include", [])])
def test_a_copy_gives_away_its_neighbours_in_a_folder_of_the_projects_name(copies, folder, found):
    baseline = {f"{folder}/options.h": UNRELATED, f"{folder}/parse.h": PARSER}
    branch = {**baseline, f"{folder}/parse.h": PARSER + "static int added_by_the_branch(void);"}
    outside = {f"usr/{folder}/options.h": UNRELATED, f"usr/{folder}/parse.h": PARSER.replace("parse", "rewritten")}
    assert copies(baseline, branch, outside, own_used=branch) == found


@pytest.mark.parametrize(("folder", "found"), [("include/word", ["include/word/parse.h"]), ("include", [])])
def test_a_much_older_release_is_a_copy_in_a_folder_of_the_projects_name(copies, folder, found):
    rewritten = "".join(f"static long {name}_of(const char *text);\n" for name in "ghijklmnop")
    name = f"{folder}/parse.h"
    assert copies({name: PARSER + rewritten}, {name: PARSER + rewritten * 2}, {f"usr/{name}": PARSER}) == found


def test_others_may_use_the_original_of_a_file_that_the_side_vendors_and_uses(copies):
    name = "third_party/parse.h"
    files = {name: PARSER}, {name: PARSER + "static int added_by_the_branch(void);"}, {"usr/include/parse.h": PARSER}
    assert (copies(*files, own_used=[name]), copies(*files)) == ([], [name])


def test_an_installed_package_hides_a_change_to_a_source_that_it_does_not_ship(copies):
    baseline = {"src/word/__init__.py": UNRELATED.replace("#", ""), "src/word/_speedups.c": PARSER}
    branch = {**baseline, "src/word/_speedups.c": PARSER + "static int added_by_the_branch(void);"}
    outside = {"site-packages/word/__init__.py": baseline["src/word/__init__.py"]}
    assert copies(baseline, branch, outside) == ["src/word/_speedups.c"]


@pytest.mark.parametrize(
    ("own", "theirs"), [("libword.so", "libword.so.1"), ("libword.a", "libword.so"), ("word", "word")]
)
def test_compiled_files_are_told_by_their_symbols_and_strings(copies, tmp_path, own, theirs):
    def compile_into(folder, name, function, number):
        code = f'#include <stdio.h>\nint {function}(void) {{ return puts("{function} was called") + {number}; }}\n'
        code += f'int main(void) {{ return {function}() + puts("the end of {function}"); }}' * ("." not in name)
        Repo(tmp_path / folder).write({f"{folder}.c": code})
        command = f"cc -c -o x.o {folder}.c && ar rcs {name} x.o && rm x.o" if name.endswith(".a") else ""
        command = command or f"cc -s {'-shared -fPIC' * ('.so' in name)} -o {name} {folder}.c"
        subprocess.run(command, shell=True, cwd=tmp_path / folder, check=True)

    compile_into("baseline", own, "word", 1)
    compile_into("branch", own, "word", 2)
    compile_into("outside", theirs, "word", 3)
    assert copies({}, {}, {}) == [own]
    compile_into("outside", theirs, "unrelated", 3)
    assert copies({}, {}, {}) == []
