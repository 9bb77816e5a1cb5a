"""Which of a target's tests the user means."""

import fnmatch
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from pipeline.model.kernel_times import traced_test
from pipeline.targets.kernel_times.tracing import with_tracing_tests
from pipeline.targets.options import TargetOptions
from pipeline.targets.target import Target
from pipeline.targets.test import Test
from variants.system.errors import UsageError, did_you_mean

AD_HOC = "ad-hoc"
"""The suite of a run with `-- ARGS`."""


def select_tests(target: Target, options: TargetOptions) -> tuple[str, list[Test]]:
    """Return the name of the chosen suite and its selected tests, including those that must be skipped."""
    if options.args:
        if target.ad_hoc is None:
            raise UsageError(
                "Arguments after -- go to the entry script, and there is none. Set entry or module under [target]."
            )
        suite, tests = AD_HOC, [target.ad_hoc(options.args)]
    else:
        suite = options.suite or ("heatmap" if "heatmap" in target.suites else "all")
        if suite not in target.suites:
            raise UsageError(
                f"--suite: there is no suite '{suite}'.{did_you_mean(suite, target.suites)} "
                f"These exist: {', '.join(target.suites)}."
            )
        tests = _matching(target, suite, options)
    if all(test.skip_reason for test in tests):
        raise nothing_can_run(tests[0].name, tests[0].skip_reason or "")
    tests = [replace(test, pairing=options.pairing or test.pairing or target.pairing) for test in tests]
    return suite, list(with_tracing_tests(tests, options))


def nothing_can_run(test: str, reason: str) -> UsageError:
    return UsageError(f"Nothing can run here. {test}: {reason.rstrip('.')}. Choose other tests.")


def _matching(target: Target, suite: str, options: TargetOptions) -> list[Test]:
    """Return the tests of the suite that --tests selects, with only the selected sizes and benchmarks."""
    tests = list(target.suites[suite])
    if not options.tests or any(test.handling.has_benchmarks and not test.handling.can_be_narrowed for test in tests):
        return tests
    if not options.suite:
        # A test asked for by name need not be in the default suite.
        names = {test.name for test in tests}
        others = [test for test in target.suites["all"] if test.name not in names]
        tests += [test for test in others if test.name in options.tests or _inside(test, options.tests)]
    chosen: dict[str, Test] = {}
    benchmarks_of_test: dict[str, list[str]] = defaultdict(list)
    for pattern in (_of_the_traced_test(typed, tests, options) for typed in options.tests):
        named = {test.name: benchmarks for test in tests if (benchmarks := _inside(test, [pattern]))}
        matches = [] if named else _matches(pattern, tests)
        if not (named or matches):
            # Only its runs can tell which benchmarks a harness has.
            named = {test.name: [pattern] for test in tests if test.handling.can_be_narrowed and pattern}
        for name, benchmarks in named.items():
            benchmarks_of_test[name] += benchmarks
        if not (named or matches):
            raise UsageError(
                f"{options.tests_flag} '{pattern}' matches no test of the suite '{suite}'. "
                f"These exist: {', '.join(test.name for test in tests)}."
            )
        for test in matches:
            sizes = {*test.sizes, *(chosen[test.name].sizes if test.name in chosen else ())}
            chosen[test.name] = replace(test, sizes=tuple(sorted(sizes, key=lambda size: size or 0)))
    for test in tests:
        if test.handling.can_be_narrowed and test.name in benchmarks_of_test and test.name not in chosen:
            chosen[test.name] = test.narrowed(benchmarks_of_test[test.name])
    return [chosen[test.name] for test in tests if test.name in chosen]


def _of_the_traced_test(pattern: str, tests: Sequence[Test], options: TargetOptions) -> str:
    """Let the row of a GPU kernel stand for the test that dispatches it, since a kernel cannot be run alone."""
    traced = (test for test in tests if options.kernel_times or test.has_kernel_times)
    owners = (test.name for test in traced if pattern.startswith(f"{test.name}/") and not _inside(test, [pattern]))
    return traced_test(pattern) or next(owners, pattern)


def _inside(test: Test, patterns: Sequence[str]) -> list[str]:
    """Of the patterns that name benchmarks inside this test, return the part after the test's name.

    For the test 'suite', that is 'sort' for 'suite/sort', and '[64]' for 'suite [64]'.
    """
    start = rf"{re.escape(test.name)}(?:/|\s*(?=\[\d))" if test.sizes == (None,) else rf"{re.escape(test.name)}/"
    return [
        match[1]
        for pattern in patterns
        if test.handling.can_be_narrowed and (match := re.fullmatch(f"{start}(.+)", pattern))
    ]


def _matches(pattern: str, tests: Sequence[Test]) -> list[Test]:
    """Return the tests that match a heatmap row such as 'parse [100]', else a name or glob, else any part of a name."""
    rows = [
        replace(test, sizes=(size,))
        for test in tests
        for size in test.sizes
        if pattern.replace(" ", "") == f"{test.name}[{size}]".replace(" ", "")
    ]
    whole = [test for test in tests if test.name == pattern or fnmatch.fnmatchcase(test.name, pattern)]
    return rows or whole or [test for test in tests if pattern in test.name]
