"""Mistakes get one message with the cause and the fix, before anything is built."""

import codecs
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import run_perf_compare
from pipeline.commands import cli
from pipeline.targets import config
from tests.support.program import CONFIG, ROOT, Outcome
from variants.spec import VariantSpec, parse_variant_args
from variants.system.errors import UsageError


@pytest.fixture
def refused(repo, monkeypatch, capsys):
    repo.branch_from({"perf-compare.toml": CONFIG, "tool.py": ""})
    monkeypatch.chdir(repo.path)
    monkeypatch.setattr(run_perf_compare, "_set_up_process", lambda: None)

    def run(args, *phrases):
        try:
            status = run_perf_compare.main([*repo.flags(), *map(str, args)])
        except SystemExit as stop:
            status = stop.code
        Outcome(status, *capsys.readouterr(), None).assert_refused(*phrases)
        assert not (repo.workdir / "trees").exists()

    return run


@pytest.mark.parametrize(
    ("args", "phrase"),
    [
        (["--variant-args", "fast"], "has no colon"),
        (["--variant-args", "fast:-DX=1"], "is not ENV=VAL"),
        (["--variant-args", ":A=1:"], "not a usable name"),
        (["--variant-args", "a::'open"], "quotes"),
        (["--variant-args", "a::-DX"], "no build step"),
        (["--variant-args", "a::", "--variant-ref", "a=HEAD"], "Two variants are named 'a'"),
        (["--variant-args", "baseline::"], "Two variants are named 'baseline'"),
        (["--variant-args", "feature::"], "Two variants are named 'feature'"),
        (["--variant-ref", "old"], "NAME=REF"),
        (["--suite", "al"], "Did you mean 'all'?"),
        (["--tests", "nothing"], "These exist: work"),
        (["--iterations", "0"], "or 'auto'"),
        (["--iteration", "3"], "Did you mean '--iterations'?"),
        (["--max-iterations", "9"], "--iterations auto"),
        (["--threshold", "nan"], "above zero"),
        (["--formats", "pdf"], "png,txt"),
        (["--cpus", "9999"], "may only use"),
        (["--base-branch", "origin/main"], "These do: origin/develop, develop, feature. Name one with --base-branch"),
        (["--branch-ref", "featur"], "Did you mean 'feature'?"),
        (["--pr", "1", "--branch-ref", "HEAD"], "cannot be combined"),
        (["--pr", "1"], "Could not fetch PR 1"),
        (["--python", "/no/python"], "is not a program"),
        (["--python", "/bin/true"], "does not run as Python"),
        (["--repo", "/"], "not in a git repository"),
        (["--baseline-dir", "~nobody-at-all"], "is not a folder"),
        (["--baseline-dir", "absent"], "is not a folder"),
        (["--config", "absent.toml"], "Cannot read"),
        (["--workload", "tool.py"], "no effect"),
        (["--outdir", "tool.py/out"], "Cannot write to"),
        (["--outdir", "/proc/out"], "Cannot write to"),
        (["--outdir", ROOT / "plots"], "own source"),
        (["--workdir", "tool.py/work"], "as the work folder"),
        (["--skip-branch", "--no-baseline"], "cannot be combined"),
        (["reprot"], "Did you mean 'report'?"),
    ],
)
def test_bad_flags(refused, args, phrase):
    refused(args, phrase)


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        (CONFIG + "timeout = 3", "unknown key 'tests.work.timeout'. Did you mean 'timeout_s'?"),
        (CONFIG + "[suite]", "Did you mean 'suites'?"),
        (CONFIG + "sizes = [1, 2]", "never uses {size}"),
        (CONFIG + 'sizes = ["a"]', "tests.work.sizes"),
        (CONFIG + 'command = ["x"]', "both args and command"),
        (CONFIG + 'ignore_output = ["("]', "not a regular expression"),
        (CONFIG + '[suites]\nquick = ["wrok"]', "Did you mean 'work'?"),
        (CONFIG.replace("[]", '"a b"'), "Write a list"),
        (CONFIG.replace("[]", "[5]"), "Put it in quotes"),
        ('[tests.work]\ncommand = ["python3 ./tool.py -x"]', '["python3", "./tool.py"]'),
        (CONFIG.replace("[]", '["{size}"]'), "has no sizes"),
        (CONFIG.replace("[]", '["{sise}"]'), "unknown placeholder {sise}"),
        (CONFIG.replace("[]", '["{workload}"]\nworkload = "absent"'), "does not exist"),
        (CONFIG.replace('"tool.py"', "“tool.py”"), "line 2"),
        (CONFIG.replace("entry = ", "entry =\xa0"), r"entry =\xa0"),
        (CONFIG.replace("tool.py", "absent.py"), "there is no"),
        ("[tests.work]\nargs = []", "set entry or module under [target]"),
        ("", "has no tests"),
        ("#" * (5 << 20), "the limit for a configuration is 4 MB"),
    ],
    ids=lambda value: value[-30:],
)
def test_bad_configurations(repo, refused, text, phrase):
    (repo.path / "perf-compare.toml").write_text(text)
    refused([], "perf-compare.toml", phrase)


def test_a_users_file_in_the_output_folder_is_not_overwritten(repo, refused):
    repo.outdir.mkdir()
    (repo.outdir / "summary.md").write_text("mine")
    refused([], "perf-compare did not write it")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\n\n"])
def test_a_configuration_reads_the_same_however_it_was_saved(tmp_path, encoding, newline):
    text = '[target]\nentry = "mon outil/café.py"\n[tests."größe"]\nargs = ["é"]\n'
    (tmp_path / "c.toml").write_bytes(codecs.encode(text.replace("\n", newline), encoding))
    loaded = config.load(tmp_path / "c.toml")
    assert (loaded.target.entry, loaded.tests["größe"].args) == ("mon outil/café.py", ["é"])


@pytest.mark.parametrize(
    ("text", "env", "args"),
    [
        ("v::", {}, ()),
        ("v:A=1", {"A": "1"}, ()),
        ("v:A=1,B=:-DX:BOOL=ON -DY", {"A": "1", "B": ""}, ("-DX:BOOL=ON", "-DY")),
        ("v:HIP_VISIBLE_DEVICES=0,1,B=x=y:", {"HIP_VISIBLE_DEVICES": "0,1", "B": "x=y"}, ()),
        (r"v:P=/a\:/b:", {"P": "/a:/b"}, ()),
    ],
)
def test_variant_specs(text, env, args):
    assert parse_variant_args(text) == VariantSpec("v", env, args)


@given(
    st.dictionaries(
        st.from_regex(r"[A-Z_][A-Z0-9_]{0,5}", fullmatch=True),
        st.from_regex(r"[a-zé0-9:/ .]*(,[a-z0-9]+)*", fullmatch=True),
    ),
    st.lists(st.from_regex(r"-D[A-Z]+(:BOOL)?=[a-z,=]*", fullmatch=True)),
)
def test_a_written_variant_spec_reads_back(env, args):
    variables = ",".join(f"{name}={value}" for name, value in env.items()).replace(":", r"\:")
    assert parse_variant_args(f"v:{variables}:{' '.join(args)}") == VariantSpec("v", env, tuple(args))


@given(st.text(alphabet="aA1_:=,\\ '\"-é\n", max_size=12))
def test_any_variant_spec_is_read_or_refused_by_its_flag(text):
    try:
        spec = parse_variant_args(text)
    except UsageError as error:
        assert "--variant-args" in str(error)
    else:
        assert text.startswith(spec.name) and all(name.isidentifier() for name in spec.env)


def test_values_may_start_with_a_dash():
    flags = cli.parse(["--branch-args", "-DUSE_SDMA=ON", "--scalene-arg", "--cpu-sampling-rate", "--", "--pr", "--"])
    assert (flags.branch_args, flags.scalene_arg, flags.args) == (
        "-DUSE_SDMA=ON",
        ["--cpu-sampling-rate"],
        ("--pr", "--"),
    )


@pytest.mark.parametrize("command", ["", *cli.COMMANDS])
def test_help_needs_no_dependency(command):
    argv = [sys.executable, "-S", ROOT / "run_perf_compare.py", *command.split(), "--help"]
    assert subprocess.run(argv, capture_output=True, text=True, check=True).stdout.startswith("usage: perf-compare")
