"""Nothing finished is lost, nothing half-written is read, and no process is left behind."""

import gzip
import json
import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from pipeline.store import recordings
from tests.support.background import start, stored_runs
from tests.support.program import CONFIG, PROGRAM, QUICK, ROOT, is_running, perf_compare, sleeper, wait_until

KILLS = int(os.environ.get("KILLS", "6"))
"""The full check is `KILLS=100 python3 tests/run.py -k random_kills`."""


def start_whole(repo, *args, env):
    """Start the program in a new interpreter and a process group of its own, as a shell does."""
    return subprocess.Popen(
        [*PROGRAM, *repo.flags(), *map(str, args)],
        cwd=repo.path,
        env={**os.environ, **env},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def processes_marked(mark):
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{pid}/environ", "rb") as stream:
                found += [pid] if mark.encode() in stream.read() and is_running(pid) else []
        except OSError:
            continue
    return found


@pytest.fixture
def project(repo):
    repo.branch_from({"perf-compare.toml": CONFIG, "tool.py": sleeper(0.03)}, {"tool.py": sleeper(0.04)})
    return repo


@pytest.mark.parametrize("first_kill", range(0, KILLS, 3))
def test_resume_after_random_kills_keeps_every_whole_round_exactly_once(repo, tmp_path, first_kill):
    """Three kills of one run, each at a seeded moment after the start of a seeded stage."""
    config = CONFIG.replace("[tests", 'build = ["sh", "-c", "sleep 0.2; cp tool.py {build}"]\n[tests')
    repo.branch_from({"perf-compare.toml": config, "tool.py": sleeper(0.03)}, {"tool.py": sleeper(0.04)})
    generator, mark = random.Random(first_kill), f"mark-{tmp_path.name}-{os.getpid()}"
    flags = ("--iterations", "8", "--scalene-iterations", "0", "--formats", "png,json", "--resume")
    stages = [
        (repo.workdir / ".lock", 0.1),
        (repo.workdir / "envs", 0.15),
        (repo.workdir / "builds", 0.5),
        (repo.workdir / "scratch", 0.9),
        (repo.outdir, 1.5),
    ]
    kept = set()
    for stage in sorted(generator.choices(range(len(stages)), k=3)):
        sign, span_s = stages[stage]
        process = start_whole(repo, *flags, env={"MARK": mark})
        wait_until(lambda: process.poll() is not None or (sign.exists() and _holds_lock_or_draws(repo, process)))  # noqa: B023
        time.sleep(generator.uniform(0, span_s))
        if process.poll() is None:
            # A terminal signals the whole group; a user's `kill` only the process.
            generator.choice([os.kill, os.killpg])(process.pid, generator.choice([2, 9, 15]))
        assert "Traceback" not in process.communicate(timeout=120)[1]
        assert process.returncode in (0, 130, -2, -9, -15)
        wait_until(lambda: not processes_marked(mark), 20)
        now = {(run.variant, run.round, run.session, run.values["wall_s"]) for run in stored_runs(repo)}
        assert kept <= now
        kept = now
    done = repo.run(*flags)
    assert done.status == 0, done.stderr
    runs = recordings.load(repo.outdir / "runs").runs
    assert kept <= {(run.variant, run.round, run.session, run.values["wall_s"]) for run in runs}
    assert sorted((run.round, run.variant) for run in runs) == [
        (n, v) for n in range(1, 9) for v in ("baseline", "feature")
    ]
    assert set(Counter((run.round, run.session) for run in runs).values()) == {2}
    assert (repo.outdir / "heatmap_summary.png").read_bytes().endswith(b"IEND\xaeB`\x82")
    assert (repo.git("status", "--porcelain"), len(repo.git("worktree", "list").splitlines())) == ("", 3)


def _holds_lock_or_draws(repo, process):
    """Folders of an earlier start are still there, so the wait must also be for this start."""
    try:
        names = [os.readlink(f"/proc/{process.pid}/fd/{fd}") for fd in os.listdir(f"/proc/{process.pid}/fd")]
    except OSError:
        return False
    return any(name.endswith(".lock") for name in names)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interruption_reports_what_there_is_beside_the_last_good_results(project, number):
    good = project.quick(iterations=2).report
    with start(project, "--iterations", "200") as process:
        wait_until(lambda: len(stored_runs(project)) > 6)
        process.send_signal(number)
        assert process.wait(60) == 130
    assert json.loads((project.outdir / "report.json").read_text()) == good
    partial = json.loads((project.outdir / "partial" / "report.json").read_text())
    assert 3 < partial["results"][0]["runs"] < 200
    assert any("interrupted" in warning for warning in partial["warnings"])
    project.quick()
    assert not (project.outdir / "partial").exists()


def test_an_interruption_that_lands_in_a_destructor_is_not_lost():
    script = """if True:
        import os, time
        from pipeline import interruption
        interruption.install()
        class Unlucky:
            def __del__(self):
                os.kill(os.getpid(), 15)
                time.sleep(1)
        try:
            Unlucky()
            time.sleep(30)
        except KeyboardInterrupt:
            print("interrupted")
        """
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("interrupted\n", "")


def test_resume_says_when_it_has_nothing_to_add(project):
    project.quick(iterations=2)
    assert "nothing left to measure" not in project.quick("--resume", iterations=3).stderr
    assert "more runs with --iterations above 3" in project.quick("--resume", iterations=3).stderr


def test_resume_refuses_other_code_or_another_command(project):
    with start(project, "--iterations", "200") as process:
        wait_until(lambda: stored_runs(project))
        process.kill()
    project.write({"nohup.out": "a log is not code"})
    project.quick("--resume", iterations=3).assert_refused("other iterations", "--iterations 200")
    project.quick("--resume", "--variant-args", "v::", iterations=200).assert_refused("other variants")
    project.quick("--resume", "--timeout", "1", iterations=200).assert_refused("other time limits")
    project.write({"tool.py": "pass"})
    project.quick("--resume", iterations=200).assert_refused("other code", "Changed since: tool.py")


def test_a_kill_ends_the_measured_program_and_its_children(repo, tmp_path):
    config = f'[tests.work]\ncommand = ["sh", "-c", "setsid sleep 300 & echo $$ $! > {tmp_path}/pids; wait"]\n'
    repo.branch_from({"perf-compare.toml": config})
    with start(repo) as process:
        wait_until(lambda: (tmp_path / "pids").exists() and (tmp_path / "pids").read_text())
        pids = (tmp_path / "pids").read_text().split()
        assert all(map(is_running, pids))
        process.kill()
    wait_until(lambda: not any(map(is_running, pids)), 20)


def test_two_runs_on_one_work_folder_take_turns_and_say_so(repo, tmp_path):
    gate = tmp_path / "gate"
    config = f'[tests.work]\ncommand = ["sh", "-c", "touch {gate}.reached; until [ -e {gate} ]; do sleep 0.05; done"]\n'
    repo.branch_from({"perf-compare.toml": config})
    with start(repo, "--iterations", "2") as first:
        wait_until(gate.with_suffix(".reached").exists)
        with start(repo, "--iterations", "2") as second:
            wait_until(lambda: "\n" in second.printed()[1])
            assert "Another perf-compare is using" in second.printed()[1].splitlines()[0]
            gate.touch()
            assert [first.wait(60), second.wait(60)] == [0, 0]
    later, earlier = (recordings.load(folder).runs for folder in recordings.newest_first(repo.workdir / "store"))
    assert max(run.started_at for run in earlier) < min(run.started_at for run in later)


def test_a_full_disk_is_a_clear_error_and_resume_goes_on(project, tmp_path):
    """On a small file system in a mount namespace of the test's own."""
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode:
        pytest.skip("this user may not make a mount namespace")
    filler = project.workdir / "filler"
    fill = f"""
        import os
        with open({str(tmp_path / "count")!r}, "ab") as count:
            count.write(b"x")
            if count.tell() == 7:
                os.system("cat /dev/zero > {filler}")
        print("a line that needs room")
        """
    project.commit({"tool.py": fill})
    project.git("update-ref", "refs/remotes/origin/develop", "HEAD")
    project.workdir.mkdir()
    script = f'mount -t tmpfs -o size=8m none {project.workdir}; "$@"; echo "first $?"; rm {filler}; "$@" --resume'
    argv = ["unshare", "-rm", "sh", "-c", script, "-", *PROGRAM, *project.flags(), *QUICK, "--iterations", "5"]
    done = subprocess.run(argv, cwd=project.path, capture_output=True, text=True, timeout=200)
    assert ("first 2" in done.stdout, done.returncode) == (True, 0), done.stderr
    assert "No space left on device" in done.stderr and "Traceback" not in done.stderr
    runs = recordings.load(project.outdir / "runs").runs
    assert sorted(Counter(run.session for run in runs).values()) == [4, 6]


def test_a_damaged_stored_run_costs_only_its_round(project):
    project.quick(iterations=4)
    (log,) = (project.outdir / "runs").glob("*.jsonl")
    lines = log.read_bytes().splitlines(keepends=True)
    log.write_bytes(b"".join([lines[0].replace(b'"wall_s":0.', b'"wall_s":9.'), *lines[1:-2], lines[-2][:40]]))
    for blob in (project.outdir / "runs" / "blobs").iterdir():
        blob.write_bytes(b"rubbish")
    done = perf_compare("report", project.outdir, "--formats", "json", cwd=project.path, outdir=project.outdir)
    assert (done.status, done.cell()["runs"]) == (0, 2)
    assert "damaged" in done.warnings


@pytest.mark.parametrize(
    ("content", "phrase"), [('{"format": 99}', "newer perf-compare"), ('{"format": 1, "i', "damaged")]
)
def test_an_unreadable_store_is_named_and_left_as_it_is(project, content, phrase):
    project.quick()
    files = [project.outdir / "runs" / "experiment.json", *project.workdir.glob("store/*/experiment.json")]
    for file in files:
        file.write_text(content)
    perf_compare("report", project.outdir, cwd=project.path).assert_refused(phrase)
    project.quick("--skip-baseline").assert_refused(phrase)
    assert [file.read_text() for file in files] == [content] * 2


def test_a_target_may_read_stdin_and_print_anything(repo):
    config = r"""
        [tests.reads]
        command = ["cat"]
        [tests.bytes]
        command = ["printf", "caf\\351 \\377\\033]0;title\\007"]
        [tests.flood]
        command = ["head", "-c", "150000000", "/dev/zero"]
        [tests.dies]
        command = ["sh", "-c", "printf 'caf\\351\\0\\033[2J' >&2; exit 4"]
        """
    repo.branch_from({"perf-compare.toml": config})
    done = repo.quick("--formats", "txt,csv,json,md,html,junit", "--timeout", "100")
    assert [done.cell(test)["output"] for test in ("reads", "bytes", "flood")] == ["same", "same", "same"]
    assert (done.status, done.cell("dies")["verdict"]) == (3, "failed")
    assert "\x1b" not in done.stdout
    assert sum(path.stat().st_size for path in repo.workdir.rglob("*") if path.is_file()) < 1 << 20


def test_tokens_reach_neither_the_store_nor_a_report(repo):
    secrets = ("inherited-secret", "typed-secret-value", "url-password", "abc12")
    config = '[target]\nentry = "tool.py"\n[tests.work]\nargs = []\n[tests.dies]\nargs = ["x"]\n'
    tool = """
        import os, sys
        text = f"{os.getenv('GH_TOKEN')} {os.getenv('MY_API_KEY')} https://me:url-password@host/x"
        print(text)
        sys.exit(text if sys.argv[1:] else 0)
        """
    repo.branch_from({"perf-compare.toml": config, "tool.py": tool}, {})
    env = {"GH_TOKEN": secrets[0]}
    done = repo.run("--iterations", "1", "--variant-args", f"v:MY_API_KEY={secrets[1]},PASSWORD={secrets[3]}:", env=env)
    assert done.status == 3
    files = [path for folder in (repo.outdir, repo.workdir / "store") for path in folder.rglob("*") if path.is_file()]
    texts = [gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes() for path in files]
    repo.git("remote", "add", "origin", "file://me:url-password@/absent/repository")
    fetch = repo.quick("--pr", "1")
    fetch.assert_refused("Could not fetch PR 1")
    everything = b"".join(texts) + (done.stdout + done.stderr + fetch.stderr).encode()
    assert b"***" in everything
    assert [secret for secret in secrets if secret.encode() in everything] == []


def test_the_login_of_a_package_index_is_not_left_in_the_work_folder(repo):
    config = CONFIG.replace("[tests", 'requirements = "requirements.txt"\n[tests')
    repo.branch_from({"perf-compare.toml": config, "tool.py": "", "requirements.txt": "# none"}, {})
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as index:
        url = f"http://me:index%21password@127.0.0.1:{index.server_port}/simple"
        assert repo.quick(env={"UV_DEFAULT_INDEX": url, "UV_INDEX_URL": url}).status == 0
    assert [path for path in repo.workdir.rglob("*.txt") if b"password" in path.read_bytes()] == []
