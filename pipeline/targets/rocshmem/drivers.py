"""Chooses the one driver.sh that all sides run, so that their tests have the same settings."""

import re
from collections.abc import Sequence
from pathlib import Path

from variants.build.builds import Build
from variants.system.errors import UsageError
from variants.system.files import content_digest
from variants.system.text import decode

DRIVER = "scripts/functional_tests/driver.sh"
COPIED_DRIVER = "tests/functional_tests/rocshmem_functional_driver.sh"
ENDINGS = ("rma", "put", "get", "amo", "sigops", "coll", "stream", "other", "tiles", "host")
"""driver.sh treats any word that ends in one of these as the name of a suite."""
_PARSER = "tests/functional_tests/tester_arguments.cpp"
_TEST_NUMBER = re.compile(r'^\s*\["(\w+)"\]="(\d+)"', re.MULTILINE)
_AFTER_THE_PROGRAM = re.compile(r'^[^#\n]*\$\{?APP\b\}?"? +(-.*)', re.MULTILINE)
# An option must follow a space. That leaves out those in ${NAME:+...}, which are passed only on request.
_OPTION = re.compile(r"(?<!\S)--?[A-Za-z][\w-]*")


def choose(usual: Path | None, builds: Sequence[Build], suite: str) -> tuple[Path, str]:
    """Return the driver that all sides run, and a warning, which is empty if that driver is the `usual` one.

    The usual driver is normally the checkout's. It is chosen if every side's test program accepts its options.
    Otherwise one side's own driver is chosen.
    """
    owners = {own_driver: build.name for build in (*builds[1:], builds[0]) if (own_driver := _driver_of(build))}
    usual = usual or next(filter(None, map(_driver_of, builds)), None)
    if usual is None:
        raise UsageError(f"Found no {DRIVER} to run these builds with. Name a rocSHMEM checkout with --repo.")
    trouble = _rejection(usual, builds)
    if not trouble:
        return usual, ""
    # If the usual driver has the suite's exact name, its replacement must too. A driver without heatmaprma would take
    # that name for its suite rma.
    is_exact = _names(usual, suite.split()[0])
    for script, name in owners.items():
        knows_suite = _names(script, suite.split()[0]) if is_exact else has_suite(suite, script)
        if knows_suite and not _rejection(script, builds):
            return (
                script,
                f"All versions ran the driver.sh of {name} ({content_digest(script)}), since the usual one {trouble}.",
            )
    raise UsageError(
        f"No driver.sh suits all versions: the usual one {trouble}, and none of theirs that fits has '{suite}'. "
        "Choose another --suite, or revisions that are closer."
    )


def has_suite(suite: str, script: Path) -> bool:
    """Whether the driver `script` accepts `suite`, as the name of a suite or of a single test."""
    return any(_names(script, name) for name in (suite.split()[0], *filter(suite.endswith, ENDINGS)))


def _names(script: Path, word: str) -> bool:
    """Return whether the script contains this word."""
    return bool(re.search(rf"(?<![\w-]){re.escape(word)}(?![\w-])", decode(script.read_bytes())))


def unknown_to(side: Build, driver_code: str) -> frozenset[str]:
    """Return the tests of the chosen driver that the side's own driver lacks, or numbers differently.

    `driver_code` is the text of the chosen driver. A driver asks the test program for a test by its number, and the
    numbers differ between revisions, so the side would run the wrong test under these names.
    """
    own_driver = _driver_of(side)
    known = set(_TEST_NUMBER.findall(decode(own_driver.read_bytes()))) if own_driver else set()
    return frozenset(name for name, _ in set(_TEST_NUMBER.findall(driver_code)) - known) if known else frozenset()


def _driver_of(side: Build) -> Path | None:
    return next((path for path in (side.source / DRIVER, side.folder / COPIED_DRIVER) if path.is_file()), None)


def _rejection(script: Path, builds: Sequence[Build]) -> str:
    """Return why the driver `script` cannot run all the builds, or an empty string if it can.

    It cannot if it passes an option that one side's test program does not know, since that program would only print its
    usage. The reason is a clause such as "passes -x, which baseline does not know".
    """
    calls = [_OPTION.findall(line) for line in _AFTER_THE_PROGRAM.findall(decode(script.read_bytes()))]
    # An option that only some calls pass is for particular tests, which an older side lacks anyway.
    always = sorted(set.intersection(*map(set, calls))) if calls else []
    for build in builds:
        files = [path for path in (_driver_of(build), build.source / _PARSER) if path and path.is_file()]
        known = set(re.findall(r"(?<![\w-])--?[A-Za-z][\w-]*", "\n".join(decode(path.read_bytes()) for path in files)))
        if unknown := [option for option in always if files and option not in known]:
            return f"passes {unknown[0]}, which {build.name} does not know"
    return ""
