"""What works alone works under perf-compare, and what the machine allows is read rightly."""

import os
import shutil
import subprocess

import pytest

from pipeline import machine
from tests.support.program import CONFIG

IO_URING = "import ctypes; ctypes.CDLL(None).syscall(425, 1, ctypes.create_string_buffer(120))\n"


def project(repo, script):
    repo.branch_from({"perf-compare.toml": CONFIG, "tool.py": script}, {"tool.py": f"{script}\n# Changed.\n"})


def test_unix_sockets_can_be_bound_however_long_the_temporary_folder_is(repo, tmp_path):
    (long := tmp_path / ("long" * 20)).mkdir()
    project(
        repo,
        "import multiprocessing, os\nmultiprocessing.Manager().shutdown()\n"
        f"print(os.environ['TMPDIR'], file=open({str(tmp_path / 'folders')!r}, 'a'))",
    )
    done = repo.quick(env={"TMPDIR": str(long)})
    folders = set((tmp_path / "folders").read_text().split())
    assert done.status == 0 and len(folders) == 2 and not any(map(os.path.exists, folders))


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a program to another user")
def test_a_setuid_program_gets_its_privileges_in_the_warm_up(repo, tmp_path):
    program = shutil.copy(shutil.which("id"), tmp_path)
    os.chown(program, 1234, -1)
    os.chmod(program, 0o4755)
    if subprocess.check_output([program, "-u"]) != b"1234\n":
        pytest.skip("this file system or process ignores setuid")
    project(repo, f"import subprocess\nassert subprocess.check_output([{program!r}, '-u']) == b'1234\\n'")
    done = repo.quick()
    assert done.status == 0 and all(variant["code_checked"] for variant in done.report["variants"])


def test_nothing_is_claimed_of_a_program_that_uses_io_uring(repo):
    project(repo, IO_URING)
    done = repo.quick("--pairing", "auto")
    assert not any(variant["code_checked"] for variant in done.report["variants"]) and "io_uring" in done.warnings
    assert done.cell()["pairing"] == "sequential" and "io_uring" in done.report["pairing"][0]["reason"]


@pytest.mark.quick
@pytest.mark.parametrize(
    ("own", "files", "limit"),
    [
        ("0::/a/b", {"a/cpu.max": "50000 100000", "a/b/cpu.max": "max 100000"}, 0.5),
        ("0::/a", {"a/cpu.max": "max 100000"}, None),
        (
            "3:cpu,cpuacct:/a",
            {"cpu,cpuacct/a/cpu.cfs_quota_us": "250", "cpu,cpuacct/a/cpu.cfs_period_us": "1000"},
            0.25,
        ),
        ("3:cpu:/a", {"cpu/a/cpu.cfs_quota_us": "-1", "cpu/a/cpu.cfs_period_us": "1000"}, None),
    ],
)
def test_the_cpu_limit_of_a_control_group_is_read(tmp_path, monkeypatch, own, files, limit):
    for name, text in {"own": own, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(machine, "_OWN_GROUPS", str(tmp_path / "own"))
    monkeypatch.setattr(machine, "_GROUPS", str(tmp_path))
    assert machine.cpu_limit() == limit
