"""What is masked in text, and what must stay readable."""

import json
import os
import random
import shlex
import string
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from variants.system.process import end_of
from variants.system.secrets import masking
from variants.system.secrets.harmless import is_harmless
from variants.system.secrets.masking import Masker, remember

TOKEN = "q7Zk2LmX9vB4nR8tYw3H"
COMMIT = "7ab1c3e90b9542fa6ed109f17d5f6db129cb0a1f"


@pytest.fixture(autouse=True)
def nothing_remembered(monkeypatch):
    monkeypatch.setattr(masking, "_remembered", {})


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ("--cmake-args=-DMY_TOKEN=abc -DN=4", "--cmake-args=-DMY_TOKEN=*** -DN=4"),
        (r"w:A_TOKEN=ab\:cd,B_KEY=a,b,N=0,1:-O2", "w:A_TOKEN=***,B_KEY=***,N=0,1:-O2"),
        ("PASSWORD=a=b", "PASSWORD=***"),
        ("tool --token abc -v", "tool --token *** -v"),
        ("tool --db-pass=a:b -v", "tool --db-pass=*** -v"),
        ("tool --password 'two words' -v", "tool --password '***' -v"),
        ("tool '--password=two words' -v", "tool '--password=***' -v"),
        ("cmake -DAPI_KEY:STRING=abc .", "cmake -DAPI_KEY:STRING=*** ."),
        ("v:MY_WEBHOOK=https://host/a/b:-O2", "v:MY_WEBHOOK=***:-O2"),
        ("curl -H 'Authorization: Basic bWU6cHc9' x", "curl -H 'Authorization: Basic ***' x"),
        ("sent Bearer abc.def-123.", "sent Bearer ***."),
    ],
)
def test_a_typed_secret_is_masked_whole_wherever_it_stands(typed, shown):
    assert Masker().setting(typed) == shown
    assert Masker().setting(shown) == shown


@pytest.mark.parametrize(
    "text",
    [
        "--pr 7 --pass-env GH_TOKEN --pass-env=NPM_TOKEN",
        "--token-file /run/absent/token TOKEN_FILE=/run/absent/token",
        "--max-tokens 100 --token-count 5 --no-auth input.txt --sort-key timestamp --pass inline",
        "PWD=/somewhere BYPASS=1 KEY_SIZE=2048 PASS_COUNT=3",
        "error: --token is required",
        "sorted(rows, key=len)",
        "tiktoken==0.7.0 has no wheels",
        "Bearer authentication failed. Authorization: required",
    ],
)
def test_what_only_resembles_a_secret_stays(text):
    assert Masker().setting(text) == text


def test_in_a_command_line_only_the_values_of_secret_flags_are_masked():
    ordinary = ["--pass-env", "GH_TOKEN", "--no-auth", "input.txt", "--sort-key", "size", "--auth", "-v"]
    words = ["--token", "is", "--password=a b", "--api-key", "word", *ordinary]
    assert Masker().command(words) == ("--token", "***", "--password=***", "--api-key", "***", *ordinary)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("LANG", "en_US.UTF-8"),
        ("TERM", "xterm-256color"),
        ("SOME_PLACES", "/usr/lib:/usr/not/there/yet"),
        ("GITHUB_SHA", COMMIT),
        ("UPSTREAM_COMMIT", COMMIT),
        ("GITHUB_REF", "refs/pull/7/merge"),
        ("CI_COMMIT_TITLE", "Make the parser faster"),
        ("SLURM_JOB_NODELIST", "gpu[01-04]"),
        ("CXXFLAGS", "-O2 -march=native"),
        ("OMP_PLACES", "{0:4},{4:4}"),
        ("HSA_OVERRIDE_GFX_VERSION", "11.0.0"),
        ("PYTORCH_ROCM_ARCH", "gfx90a;gfx942;gfx1100"),
        ("ROCR_VISIBLE_DEVICES", "GPU-4b2c1a9f8d3e6f7a"),
        ("https_proxy", "http://proxy.example:3128"),
        ("UV_INDEX_URL", "https://index.example/team/simple"),
        ("SERVICE", "http://localhost:8080"),
        ("ROWS", "100000000"),
        ("RELEASE", "6.4.1-rc2"),
        ("FLAVOUR", "RelWithDebInfo"),
        ("BENCH_FILTER", "BM_sort_large"),
    ],
)
def test_a_harmless_value_stays(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    assert is_harmless(name, value) and Masker()(f"got {value}") == f"got {value}"


@pytest.mark.parametrize(
    ("name", "value", "shown"),
    [
        ("DB_PASS", "swordfish", "***"),
        ("MYSQL_PWD", "swordfish", "***"),
        ("SENTRY_DSN", "swordfish", "***"),
        ("DEPLOY", TOKEN, "***(DEPLOY)"),
        ("DEPLOY", "correct horse battery", "***(DEPLOY)"),
        ("DEPLOY", f"/{TOKEN}/x+y", "***(DEPLOY)"),
        ("DEPLOY", COMMIT, "***(DEPLOY)"),
        ("CARD", "4111111111111111", "***(CARD)"),
        ("HIP_LICENCE", TOKEN, "***(HIP_LICENCE)"),
        ("BUCKET_NAME", TOKEN, "***(BUCKET_NAME)"),
        ("UV_INDEX_URL", f"https://index.example/{TOKEN}/simple", "***(UV_INDEX_URL)"),
        ("MIRRORS", "http://abc/" * 40 + "?x", "***(MIRRORS)"),
        ("https_proxy", "http://me:pw@proxy.example", "***(https_proxy)"),
        ("CFLAGS", "-O2 -DAPI_TOKEN=abc", "***(CFLAGS)"),
    ],
)
def test_any_other_value_is_hidden(monkeypatch, name, value, shown):
    monkeypatch.setenv(name, value)
    assert not is_harmless(name, value) and Masker()(f"got {value}!") == f"got {shown}!"


@pytest.mark.parametrize(
    "value",
    [f"https://hooks.example/services/{TOKEN}", json.dumps({"auth": TOKEN}), f"db://me:{TOKEN}@host", f"a\n{TOKEN}\nb"],
)
def test_the_token_inside_a_hidden_value_is_hidden_by_itself(monkeypatch, value):
    monkeypatch.setenv("NOTIFY", value)
    assert TOKEN not in Masker()(f"hooks.example refused {TOKEN}")
    assert Masker()("hooks.example refused services") == "hooks.example refused services"


def test_the_name_of_the_projects_folder_stays_in_paths(monkeypatch):
    monkeypatch.setenv("PWD", "/builds/my-project-2/src")
    monkeypatch.setenv("SLUG", "my-project-2")
    assert Masker()("/builds/my-project-2/a.py") == "/builds/my-project-2/a.py"


def test_a_setting_of_one_side_stays_but_its_secrets_are_learnt():
    remember(["tool", "--password", "two long words", "--sort-key=timestamp"], {"ALGO": "quick_sort_v2", "X": TOKEN})
    assert Masker()(f"quick_sort_v2 timestamp two long words {TOKEN}") == "quick_sort_v2 timestamp *** ***(X)"


def test_secrets_that_overlap_leave_nothing_of_either():
    remember(env={"A_TOKEN": "first-shared", "B_TOKEN": "shared-second"})
    assert Masker()("<first-shared-second>") == "<***>"


def test_the_end_of_a_long_log_does_not_start_inside_a_secret(tmp_path):
    (tmp_path / "log").write_text(f"{TOKEN} {'x' * 8180}")
    assert end_of(tmp_path / "log").strip() == "x" * 8180


@given(
    st.integers(0, 2**32),
    st.sampled_from([string.hexdigits[:16], string.ascii_letters + string.digits + "+/", string.printable[:94]]),
    st.sampled_from([str, json.dumps, repr, shlex.quote, lambda secret: quote(secret, safe="")]),
    st.lists(st.text(" \n=:,'\"é-", max_size=5), min_size=2, max_size=4),
)
def test_no_part_of_a_random_value_survives_in_any_spelling(seed, alphabet, spell, around):
    generator = random.Random(seed)
    secret = "".join(generator.choices(alphabet, k=generator.randint(16, 64)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(os.environ, "ORDINARY", secret)
        mask = Masker()
    masked = mask(f"before {spell(secret).join(around)} after")
    assert not [start for start in range(len(secret) - 5) if secret[start : start + 6] in masked]
    assert masked.startswith("before ") and masked.endswith(" after") and mask(masked) == masked


@pytest.mark.parametrize(
    "words",
    [("-H", "X-Api-Key: abcdefgh15"), ("-u", "bob:abcdefgh15"), ('{"user": "bob", "password": "abcdefgh15"}',)],
)
def test_a_header_a_login_and_a_field_of_json_give_a_secret_away(words):
    assert Masker().command(words) == tuple(word.replace("abcdefgh15", "***") for word in words)


@pytest.mark.parametrize(
    "text",
    ["unexpected token: identifier", "missing secret: NPM_TOKEN", "docker run -u 1000:1000", "std::key::compare_all"],
)
def test_text_that_only_resembles_those_forms_stays(text):
    assert Masker().setting(text) == text and Masker().command(text.split()) == tuple(text.split())


def test_flags_may_hold_a_commit_but_no_other_random_text():
    assert is_harmless("CMAKE_ARGS", "-DREVISION=3f9a1c0e5b7d2486ac01 -DGPU_TARGETS=gfx90a;gfx942 -DUSE_AVX512_BF16=ON")
    assert not is_harmless("CMAKE_ARGS", "-DLICENSE=a12q9xZ2kPw7Rt3 -DFOO=1")
