"""A build, or a stored run, is reused only while all that went into it is the same."""

import json
import os

import pytest

from tests.support.program import Repo
from tests.support.sides import printed


def project(repo, build):
    """Each side prints its name and what its build wrote."""
    command = ["sh", "-c", "echo $(cat side {build}/made)"]
    config = f"[target]\nbuild = {json.dumps(['sh', '-c', build])}\n[tests.work]\ncommand = {json.dumps(command)}\n"
    repo.branch_from({"perf-compare.toml": config, "side": "old-"}, {"side": "new-"})


def edit_in_secret(outside, env):
    before = (outside / "b/word.h").stat()
    (outside / "b/word.h").write_text("2")
    os.utime(outside / "b/word.h", ns=(before.st_atime_ns, before.st_mtime_ns))


def point_elsewhere(outside, env):
    (outside / "current").unlink()
    (outside / "current").symlink_to("c")


def writing(files):
    return lambda outside, env: Repo(outside).write(files)


PREPROCESS = "echo '#include <word.h>' | cc -E -P -I OUT/a -I OUT/b -"
CHANGES = {
    "a header with the same size and date": (PREPROCESS, edit_in_secret),
    "a new header that hides the old": (PREPROCESS, writing({"a/word.h": "2"})),
    "a link that now leads elsewhere": ("cat OUT/current/word.h", point_elsewhere),
    "a new file in a folder that is listed": ("ls OUT/b | wc -l", writing({"b/more.h": ""})),
    "a file that is only looked for": ("test -e OUT/a/flag && echo 2 || echo 1", writing({"a/flag": ""})),
    "the tool behind a wrapper": ("wrapper", writing({"late/tool": "#!/bin/sh\necho 2"})),
    "a tool earlier on PATH": ("tool", writing({"early/tool": "#!/bin/sh\necho 2"})),
    "a variable of the project's own": ("echo $PERF_LEVEL", lambda outside, env: env.update(PERF_LEVEL="2")),
}


@pytest.mark.parametrize("kind", CHANGES)
def test_the_baseline_is_built_again_after_a_change_outside_the_tree(repo, tmp_path, kind):
    (build, change), outside = CHANGES[kind], tmp_path / "outside"
    tools = {"late/tool": "#!/bin/sh\necho 1", "late/wrapper": "#!/bin/sh\nexec tool", "early/other": ""}
    Repo(outside).write({"a/other.h": "", "b/word.h": "1", "c/word.h": "2", **tools})
    (outside / "current").symlink_to("b")
    env = {"PATH": f"{outside}/early:{outside}/late:{os.environ['PATH']}", "PERF_LEVEL": "1"}
    project(repo, f"({build.replace('OUT', str(outside))}) > {{build}}/made")
    assert printed(repo.quick(env=env)) == ("old-1", "new-1")
    change(outside, env)
    done = repo.quick(env=env)
    assert printed(done) == ("old-2", "new-2")
    assert "Building baseline again, because" in done.stderr


def test_a_build_is_reused_from_another_terminal(repo):
    project(repo, "ls /proc /dev; echo 'int a;' | cc -xc -c -o {build}/a.o - && echo 1 > {build}/made")
    assert "Building" in repo.quick(env={"TERM": "xterm", "SSH_TTY": "1"}).stderr
    assert "Building" not in repo.quick(env={"TERM": "screen", "SSH_TTY": "2"}).stderr


def test_a_build_inside_the_tree_does_not_keep_the_last_ones_products(repo):
    config = '[target]\nbuild = ["make"]\n[tests.work]\ncommand = ["cat", "made"]\n'
    files = {"perf-compare.toml": config, "Makefile": "made:\n\techo $(LEVEL) > made\n", ".gitignore": "made"}
    repo.branch_from(files, {})
    assert printed(repo.quick("--cmake-args", "LEVEL=0", "--branch-args", "LEVEL=1")) == ("0", "1")
    assert printed(repo.quick("--cmake-args", "LEVEL=3", "--branch-args", "LEVEL=2")) == ("3", "2")


@pytest.mark.parametrize("place", ["new-file", "side", "{build}/new-file", "{build}/made"])
def test_what_one_comparison_writes_is_gone_in_the_next(repo, tmp_path, place):
    script = (
        f"echo $(cat side {{build}}/made new-file {{build}}/new-file); test ! -e {tmp_path}/dirty || echo x > {place}"
    )
    config = (
        f'[target]\nbuild = ["touch", "{{build}}/made"]\n[tests.work]\ncommand = {json.dumps(["sh", "-c", script])}\n'
    )
    repo.branch_from({"perf-compare.toml": config, "side": "old"}, {"side": "new"})
    (tmp_path / "dirty").touch()
    repo.quick()
    (tmp_path / "dirty").unlink()
    assert printed(repo.quick()) == ("old", "new")


def test_skip_baseline_knows_the_programs_of_a_command(repo, tmp_path):
    Repo(tmp_path).write({"one/helper": "#!/bin/sh\necho 1", "two/helper": "#!/bin/sh\necho 2"})
    repo.branch_from({"perf-compare.toml": '[tests.work]\ncommand = ["sh", "run.sh"]\n', "run.sh": "helper"}, {})
    one, two = ({"PATH": f"{tmp_path}/{name}:{os.environ['PATH']}"} for name in ("one", "two"))
    repo.quick(env=one)
    assert "may matter" not in repo.quick("--skip-baseline", env=one).warnings
    assert "may matter: NODE_ENV" in repo.quick("--skip-baseline", env={**one, "NODE_ENV": "production"}).warnings
    repo.quick("--skip-baseline", env=two).assert_refused("other programs", "two/helper")
    (tmp_path / "one/helper").write_text("#!/bin/sh\necho 3")
    repo.quick("--skip-baseline", env=one).assert_refused("one/helper has changed")
