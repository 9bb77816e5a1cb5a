"""A broken set-up is told from a broken branch."""

import pytest

from tests.support.program import CONFIG


def test_when_all_fails_alike_the_set_up_is_blamed_after_one_try(repo, tmp_path):
    tool = f"import os\nopen('{tmp_path}/starts', 'a').write('x')\nprint(os.getpid())\nimport absent_package"
    repo.branch_from({"perf-compare.toml": CONFIG + "[tests.more]\nargs = ['x']\n", "tool.py": tool}, {})
    done = repo.quick(iterations=10)
    assert done.status == 3 and (tmp_path / "starts").read_text() == "xxxx"
    first = done.report["warnings"][0]
    assert "set-up is at fault" in first and "absent_package" in first
    assert done.stdout.count("add its package to the requirements") == 1
    assert "the set-up is at fault" in done.stdout.splitlines()[0]


@pytest.mark.parametrize(
    ("baseline", "branch"), [("", "import absent"), ("import b3x", "import h5x"), ("exit(1)", "import os; os.abort()")]
)
def test_a_branch_that_fails_in_its_own_way_is_not_excused(repo, baseline, branch):
    repo.branch_from({"perf-compare.toml": CONFIG, "tool.py": baseline}, {"tool.py": branch})
    done = repo.quick()
    assert done.status == 3 and "set-up" not in done.stdout
    assert "whether the tests ran" not in done.stdout
