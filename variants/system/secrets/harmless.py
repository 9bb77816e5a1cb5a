"""Says which environment variables are known to hold no secret.

No list of secret names is ever complete, so every other variable is treated as a secret.
"""

import os
import re

from variants.system.secrets import forms

SHORTEST_SECRET = 8
"""The length below which a variable's value is not searched for in text.

Hiding a value such as that of USE_AUTH=false wherever it occurs would hide ordinary words.
"""


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns))


_KNOWN_NAME = _any_of(
    # The locale, the terminal, the shell, the user and the host.
    r"LANG|LANGUAGE|LC_[A-Z]+|TZ|TERM|TERM_PROGRAM(_VERSION)?|TERMCAP|COLORTERM|LS_?COLORS|TMUX|STY|(WAYLAND_)?DISPLAY",
    r"_|(OLD)?PWD|PS[1-4]|PROMPT_COMMAND|SHELLOPTS|BASH_FUNC_.+|LESS(OPEN|CLOSE)?|(MAN|GIT_)?PAGER|(GIT_)?EDITOR|VISUAL",
    r"USER(NAME)?|LOGNAME|HOST(NAME|TYPE)?|(MACH|OS)TYPE|SSH_(CLIENT|CONNECTION)|XDG_[A-Z_]+|DBUS_SESSION_BUS_ADDRESS",
    r"GIT_(AUTHOR|COMMITTER)_(NAME|EMAIL|DATE)|GIT_CONFIG_KEY_\d+|NO_PROXY|no_proxy",
    # What CI systems and Slurm say about a job.
    r"GITHUB_(ACTION(_REF|_REPOSITORY)?|(TRIGGERING_)?ACTOR|(API|GRAPHQL|SERVER)_URL|(BASE_|HEAD_)?REF|REF_NAME)",
    r"GITHUB_(EVENT_NAME|JOB|REPOSITORY(_OWNER)?|SHA|WORKFLOW(_REF|_SHA)?)|RUNNER_(NAME|ENVIRONMENT)|ImageOS",
    r"CI_(COMMIT|MERGE_REQUEST|PROJECT|PIPELINE|SERVER|RUNNER)_[A-Z0-9_]+|CI_JOB_(NAME(_SLUG)?|STAGE|URL|IMAGE)",
    r"(BUILD|JOB|JENKINS|CHANGE)_URL|GIT_(PREVIOUS_)?COMMIT|BUILDKITE_(COMMIT|MESSAGE|LABEL)|CIRCLE_(SHA1|JOB)",
    r"SLURM_(JOB|ARRAY|STEP|SUBMIT|CLUSTER|TOPOLOGY|CPU|TASKS)_[A-Z_]+|SLURM_NODELIST|SLURMD_NODENAME",
    # Settings of builds and runs, whose values may hold hashes or the identifiers of devices.
    r"CC|CXX|FC|HIPCXX|LD_(PRELOAD|LIBRARY_PATH)",
    r"[A-Z]+_VISIBLE_DEVICES|[A-Z]+SAN_OPTIONS|GLIBC_TUNABLES|(PYTHON)?PATH|PERF_COMPARE_PADDING",
    r"LOADEDMODULES|_LMFILES_|_ModuleTable\w+|__LMOD_\w+|__MODULES_\w+",
)
# Flags may hold a commit's hash, but any other random text in them may be a licence key.
_NAME_OF_FLAGS = re.compile(r"[A-Z_]*(C|CXX|CPP|LD|F|HIP|RUST|MAKE|GO|NVCC)FLAGS|CMAKE_ARGS")
# The settings of known tools. Anyone may add a variable with such a prefix, so a random-looking value is not trusted.
_NAME_OF_A_SETTING = _any_of(
    r"(G?OMP|KMP|MKL|OPENBLAS|BLIS|NUMEXPR|MALLOC|HIP|HSA|HCC|ROC[A-Z]*|AMDGPU|GPU|MIOPEN|[NR]CCL|CUDA|NVIDIA)_\w+",
    r"(UCX|OMPI|PMIX?|MPICH|I_MPI|FI|PYTORCH|TORCH|XLA|JAX|CMAKE|CCACHE|CARGO|RUSTUP|CONDA|LMOD|MODULES)_\w+",
    r"(SLURM|SBATCH|SRUN|PYTEST|GTEST|BENCHMARK|PERF_COMPARE)_\w+|PYTHON[A-Z]+|GO(DEBUG|MEMLIMIT|EXPERIMENT)|ROCPROF",
    r"(JAVA|JAVA_TOOL|_JAVA|JDK_JAVA|MAVEN|GRADLE|NODE)_OPT(ION)?S|UV_PYTHON(_PREFERENCE)?",
)
# A name with such an ending describes something, as BENCH_FILTER=sort_large or BRANCH_NAME=fix/parser do.
_NAME_OF_A_DESCRIPTION = re.compile(
    r"(?:^|_)(?:NAME|BRANCH|REF|TAG|VERSION|ARCH|PLATFORM|TARGETS?|TYPE|MODE|BACKEND|REGION|HOST|USER|EMAIL|IMAGE"
    r"|PROJECT|REPO(?:SITORY)?|PACKAGE|MODULE|MODEL|DATASET|FILTER|TESTS?|SUITE|BENCH(?:MARK)?S?|PATH|DIRS?|FILE)$"
)
_NAME_OF_A_COMMIT = re.compile(r"(?:^|_)(?:SHA1?|COMMIT|REV|REVISION|REF|HEAD|BASE|BASELINE|SOURCEVERSION)(?:$|_)")
_NAME_OF_A_PUBLIC_URL = re.compile(r"PROXY|INDEX|REGISTRY|MIRROR|FIND_LINKS|ENDPOINT", re.IGNORECASE)
_NUMBERS_OR_VERSION = _any_of(
    r"[-+]?\d{1,12}([-+.,:;xTe ]\d{1,12})*([KMGT]i?B?|Z)?", r"v?\d+(\.\d+)+([-+.~]?[a-z]{1,8}[.-]?\d{0,8}){0,2}"
)
_COMMIT = re.compile(r"[0-9a-f]{7,40}")
_BARE_URL = re.compile(r"[a-z0-9+]+://[\w.-]+(:\d+)?/?")
_URLS_WITHOUT_QUERY = re.compile(r"[\w.:/+~ ,|-]+")


def is_harmless(name: str, value: str) -> bool:
    """Whether the value of this variable may be shown, and given to a stranger's code."""
    if forms.is_secret_name(name) or any(forms.shaped_secrets(value)) or any(forms.named_secrets(value)):
        return False
    if len(value) < SHORTEST_SECRET or _KNOWN_NAME.fullmatch(name) or _is_path_list(value):
        return True
    if forms.is_plain_word(value) or _NUMBERS_OR_VERSION.fullmatch(value):
        return True
    if _COMMIT.fullmatch(value) and _NAME_OF_A_COMMIT.search(name):
        return True
    if _NAME_OF_FLAGS.fullmatch(name):
        return not forms.has_random_piece(re.sub(rf"\b{_COMMIT.pattern}\b", "", without_paths(value)))
    if forms.has_random_piece(without_paths(value)):
        return False
    if "://" in value and not _NAME_OF_A_SETTING.fullmatch(name):
        is_public = _NAME_OF_A_PUBLIC_URL.search(name) and _URLS_WITHOUT_QUERY.fullmatch(value)
        return bool(is_public or _BARE_URL.fullmatch(value))
    is_description = _NAME_OF_A_DESCRIPTION.search(name) and "\n" not in value
    return bool(_NAME_OF_A_SETTING.fullmatch(name) or is_description or _names_a_current_folder(value))


def without_paths(value: str) -> str:
    """Returns the value without its absolute paths. Folders are often named by hashes, which look like tokens."""
    return re.sub(r"(?<![\w/+])/[^\s:;,'\"]+", lambda path: "" if _is_path(path[0]) else path[0], value)


def _is_path_list(value: str) -> bool:
    items = [item for item in re.split(r"[:; ]", value.replace("file://", "")) if item]
    return os.path.exists(value) or all(map(_is_path, items))


def _is_path(text: str) -> bool:
    """Returns whether the text is a path.

    The path need not exist yet, but its top folder must, since a key in base64 may start with a slash too.
    """
    top = re.fullmatch(r"(/[^/]+)/[\w.@+/~-]*", os.path.expanduser(text) if text.startswith("~/") else text)
    return os.path.exists(text) or bool(top and os.path.isdir(top[1]))


def _names_a_current_folder(value: str) -> bool:
    """Returns whether the value is part of the current folder's path, as the project's name usually is.

    Hiding such a value would make every path unreadable.
    """
    return f"/{value}/" in f"{os.environ.get('PWD', '')}/"
