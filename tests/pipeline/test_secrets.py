"""Real runs with planted secrets, after which every file that they wrote is searched."""

import gzip
import re
import signal
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support.background import ON_SLURM, start
from tests.support.program import CONFIG, QUICK, Repo, perf_compare, wait_until

BUILT = '[target]\nbuild = ["sh", "build.sh"]\n[tests.work]\ncommand = ["sh", "test.sh"]\n'
EXECUTORS = [pytest.param((), id="local"), pytest.param(("--executor", "slurm"), id="slurm", marks=ON_SLURM)]


def planted(name):
    return f"PLANTED-{name}-0000"


def leaks(*folders, printed=""):
    """Each planted secret that was found, with one place that holds it."""
    contents = {"the terminal": printed.encode()}
    for path in (path for folder in folders for path in folder.rglob("*") if path.is_file() and not path.is_symlink()):
        contents[str(path)] = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return {name: place for place, data in contents.items() for name in re.findall(rb"PLANTED-(\w+)-0000", data)}


def leaks_of(done, repo):
    return leaks(repo.outdir, repo.workdir, printed=done.stdout + done.stderr)


def build_logs(repo):
    return "".join(path.read_text() for path in repo.workdir.glob("builds/*.log"))


@pytest.mark.parametrize("executor", EXECUTORS)
def test_no_file_holds_a_secret_that_a_failing_test_prints_and_its_error_stays_readable(repo, tmp_path, executor):
    config = tmp_path / "settings.toml"
    config.write_text(
        f'[target]\nbuild = ["sh", "build.sh"]\n[tests.work]\nenv = {{ OWN_TOKEN = "{planted("configured")}" }}\n'
        f'command = ["sh", "test.sh", "--token", "{planted("flag")}", "--password", "short1"]\n'
    )
    test = 'echo "$DB_PASS $OWN_TOKEN $REDIS_PASS $2 ${NOTIFY##*/} $(cat built.txt)" | tee /dev/stderr\n'
    fails = 'echo "Error: $DEPLOY refused $CXXFLAGS in $LANG" >&2; exit 1'
    # A secret in a build argument ends up in the program, which prints it. This one undoes the build's disguise.
    files = {"build.sh": 'echo "${1#*=}" | rev > built.txt', "test.sh": test.replace("cat", "rev")}
    repo.branch_from(files, {"test.sh": files["test.sh"] + fails})
    env = {"DB_PASS": planted("named"), "DEPLOY": planted("unknown"), "NOTIFY": f"https://a.example/{planted('part')}"}
    done = repo.run(
        *("--config", config, "--iterations", "2", "--formats", "txt,csv,json,md,html,junit", *executor),
        *("--variant-args", f"tuned:REDIS_PASS={planted('variant')},ALGO=quick_sort_v2:"),
        f"--cmake-args=-DUPLOAD_TOKEN={planted('argument')}",
        env={**env, "CXXFLAGS": "-O2 -march=native", "LANG": "C.UTF-8"},
    )
    assert done.status == 3, done.stderr
    assert leaks_of(done, repo) == {}
    report = (repo.outdir / "report.json").read_text()
    assert "Error: ***(DEPLOY) refused -O2 -march=native in C.UTF-8" in report
    assert "*** *** *** *** ***(NOTIFY) ***" in report
    assert "short1" not in report + (repo.outdir / "runs/experiment.json").read_text()
    assert done.report["variants"][2]["env"] == {"REDIS_PASS": "***", "ALGO": "quick_sort_v2"}


def test_outputs_that_differ_beside_a_secret_still_differ(repo):
    files = {"perf-compare.toml": BUILT, "build.sh": "", "test.sh": "echo $DEPLOY 1"}
    repo.branch_from(files, {"test.sh": "echo $DEPLOY 2"})
    done = repo.quick(iterations=2, env={"DEPLOY": planted("unknown")})
    assert done.cell()["output"] == "differs" and leaks_of(done, repo) == {}


def test_the_log_of_a_failed_build_is_masked(repo):
    build = 'echo "logging in with $DEPLOY and $@"; echo "no such header" >&2; exit 1'
    repo.branch_from({"perf-compare.toml": BUILT, "build.sh": build, "test.sh": ""}, {})
    done = repo.quick("--cmake-args=-DTOKEN=short1", env={"DEPLOY": planted("unknown")})
    done.assert_refused("logging in with ***(DEPLOY) and -DTOKEN=***", "no such header")
    assert build_logs(repo) == "logging in with ***(DEPLOY) and -DTOKEN=***\nno such header\n"
    assert leaks_of(done, repo) == {}


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_build_leaves_no_secret(repo, tmp_path, monkeypatch, ending):
    build = f"echo using $DEPLOY; touch {tmp_path}/started; sleep 60"
    repo.branch_from({"perf-compare.toml": BUILT, "build.sh": build, "test.sh": ""}, {})
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.setenv("DEPLOY", planted("unknown"))
    with start(repo) as process:
        wait_until((tmp_path / "started").exists)
        process.send_signal(ending)
        process.communicate(timeout=60)
    assert leaks(repo.workdir) == {}
    if ending != signal.SIGKILL:
        assert build_logs(repo) == "using ***(DEPLOY)\n" and leaks(tmp_path / "tmp") == {}


def test_builds_and_runs_with_secret_arguments_are_reused_only_for_the_same_secret(repo):
    repo.branch_from({"perf-compare.toml": BUILT, "build.sh": 'echo "$@"', "test.sh": ""}, {})
    first, second = (f"--cmake-args=-DUPLOAD_TOKEN={planted(name)}" for name in ("first", "second"))
    assert repo.quick(first).status == 0
    again = repo.quick(first, "--skip-baseline")
    assert again.status == 0 and "Building" not in again.stderr
    assert repo.quick("--skip-build", "--skip-baseline").status == 0
    assert "not with what you typed" not in repo.quick(first, "--skip-build").warnings
    assert "not with what you typed" in repo.quick(second, "--skip-build").warnings
    other = repo.quick(second, "--skip-baseline")
    other.assert_refused("other variables or build arguments")
    assert leaks_of(other, repo) == {}


def test_a_run_whose_command_holds_a_secret_is_resumed(repo):
    repo.branch_from({"test.sh": ""}, {})
    command = ("--", "sh", "test.sh", "--token", planted("flag"))
    assert repo.quick(*command).status == 0
    done = repo.quick("--resume", *command, iterations=2)
    assert "Going on with the run" in done.stderr and leaks_of(done, repo) == {}


def test_a_token_in_the_path_of_a_package_index_is_not_left_in_the_work_folder(repo):
    config = CONFIG.replace("[tests", 'requirements = "requirements.txt"\n[tests')
    repo.branch_from({"perf-compare.toml": config, "tool.py": "", "requirements.txt": "# none"}, {})
    token = "q7Zk2LmX9vB4nR8tYw3H"
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as index:
        url = f"http://127.0.0.1:{index.server_port}/{token}/simple"
        assert repo.quick(env={"UV_DEFAULT_INDEX": url, "UV_INDEX_URL": url}).status == 0
    assert [path for path in repo.workdir.rglob("*.txt") if token.encode() in path.read_bytes()] == []


@pytest.mark.parametrize("command", [("history",), ("bisect", "--test", "work")], ids=lambda words: words[0])
def test_commit_subjects_and_build_errors_are_masked_along_a_branch(repo, command):
    repo.branch_from({"perf-compare.toml": BUILT, "build.sh": "", "test.sh": ""})
    repo.commit({"build.sh": "echo $DEPLOY; exit 1"}, f"Log in with {planted('unknown')}")
    repo.commit({"build.sh": "", "test.sh": "sleep 0.1"}, f"Go on with {planted('unknown')}")
    words = (*command, *(["origin/develop..HEAD"] if command == ("history",) else []), *repo.flags(), *QUICK)
    done = perf_compare(*words, "--iterations", "6", cwd=repo.path, env={"DEPLOY": planted("unknown")})
    assert done.status == 0, done.stderr
    assert "with ***(DEPLOY)" in (repo.outdir / f"{command[0]}.json").read_text()
    assert leaks_of(done, repo) == {}


@pytest.fixture
def pull_request(repo, tmp_path):
    """PR 7, on a remote that wants FETCH_TOKEN. Each build and test writes its variables to a file in seen/."""
    (tmp_path / "seen").mkdir()
    scripts = {f"{kind}.sh": f"env > $(mktemp {tmp_path}/seen/{kind}-XXXXXX)" for kind in ("build", "test")}
    server = Repo.create(tmp_path / "server")
    server.branch_from({"perf-compare.toml": BUILT, **scripts}, {"note": ""})
    server.git("update-ref", "refs/pull/7/head", "HEAD")
    repo.git("remote", "add", "origin", server.path)
    repo.git("pull", "-q", "origin", "develop")
    repo.git("config", "remote.origin.uploadpack", 'test -n "$FETCH_TOKEN" && git upload-pack')
    return tmp_path / "seen"


@pytest.mark.parametrize("executor", EXECUTORS)
def test_a_pull_request_is_fetched_with_the_secrets_and_measured_without_them(repo, pull_request, executor):
    repo.quick("--pr", "7").assert_refused("Could not fetch PR 7")
    withheld = {"FETCH_TOKEN": planted("fetch"), "DEPLOY": planted("unknown"), "DB_PASS": "x", "SSH_AUTH_SOCK": "/tmp"}
    kept = {"WANTED_TOKEN": planted("passed"), "CXXFLAGS": "-O2 -march=native", "SIZE": "4"}
    done = repo.quick("--pr", "7", "--pass-env", "WANTED_TOKEN", *executor, env=withheld | kept)
    assert done.status == 0, done.stderr
    assert len(list(pull_request.glob("build-*"))) == 2 and len(list(pull_request.glob("test-*"))) >= 4
    for file in pull_request.iterdir():
        seen = dict(line.partition("=")[::2] for line in file.read_text().splitlines())
        assert {name: seen[name] for name in withheld | kept if name in seen} == kept
    (line,) = [line for line in done.stderr.splitlines() if "Withheld" in line]
    assert {name for name in withheld | kept if re.search(rf"\b{name}\b", line)} == set(withheld)
    assert leaks_of(done, repo) == {}


def test_git_still_works_in_a_build_when_one_of_its_settings_is_withheld(repo, pull_request):
    env = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "http.extraheader", "FETCH_TOKEN": "x"}
    done = repo.quick("--pr", "7", env={**env, "GIT_CONFIG_VALUE_0": f"Authorization: Basic {planted('header')}"})
    assert done.status == 0, done.stderr
    assert not any("GIT_CONFIG_COUNT" in file.read_text() for file in pull_request.iterdir())


def test_without_a_pull_request_nothing_is_withheld(repo, pull_request):
    repo.git("checkout", "-q", "-b", "mine")
    done = repo.quick("--base-branch", "develop", env={"DEPLOY": planted("unknown")})
    assert "Withheld" not in done.stderr and list(leaks(pull_request)) == [b"unknown"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("--pass-env", "MY_TOKEN"), "--pass-env needs --pr"),
        (("--pr", "7", "--pass-env", "MY_TOKN"), "MY_TOKN is not set. Did you mean 'MY_TOKEN'"),
        (("--pr", "7", "--pass-env", f"MY_TOKEN={planted('typed')}"), "a name without a value"),
        (("--pr", "7", "--pass-env", f"A,{planted('typed')}"), "not the name of a variable"),
        (("--pr", "7", "--pass-env", planted("inherited")), "*** is not set"),
    ],
)
def test_a_wrong_pass_env_is_refused_without_showing_a_value(repo, words, message):
    done = repo.quick(*words, env={"MY_TOKEN": planted("inherited")})
    done.assert_refused(message)
    assert leaks(printed=done.stderr) == {}
