"""Read and check perf-compare.toml. Each class is one of its tables, and docs/configuration.md explains the keys.

Each `_..._problem` function returns the rest of an error message, or an empty string if all is well.
"""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from pipeline.model.gate import Condition, Policy, Threshold
from pipeline.model.metrics import BUILT_IN, OF_THE_PROCESS
from pipeline.readers.benchmarks.formats import FORMATS
from pipeline.readers.benchmarks.patterns import GROUPS
from variants.system.errors import UsageError, did_you_mean
from variants.system.text import read_toml

FILE_NAME = "perf-compare.toml"
LIMIT_MB = 4
MOST_METRICS = 50
ASV = "asv"
_LONGEST_UNIT = 30
# The names that a user's metric may not have, because perf-compare measures those itself.
_TAKEN = (*OF_THE_PROCESS, *(metric.name for metric in BUILT_IN if metric.role != "judged"))
Words = Annotated[list[str], Field(min_length=1)]
_Pairing = Literal["auto", "lockstep", "sequential"]
_Percent = Annotated[float, Field(gt=0, lt=100)]
_Thresholds = _Percent | dict[str, _Percent] | None


class _StrictTable(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)


class TargetTable(_StrictTable):
    entry: str | None = None
    module: str | None = None
    requirements: str | None = None
    install: bool | None = None
    packages: list[str] = []
    build: Words | None = None
    incremental: bool = False
    include: list[str] = []
    shared: list[str] = []
    harness: list[str] = []
    base_branch: str | None = None
    pairing: _Pairing | None = None


class MetricTable(_StrictTable):
    pattern: str | None = None
    unit: str = ""
    better: Literal["lower", "higher"]
    resolution: Annotated[float, Field(ge=0, lt=1e30)] | None = None
    # A history identifies a test by the repr of this table. This field is left out of it, so that stored histories
    # still match.
    repeats: bool = Field(default=False, repr=False)


class TestTable(_StrictTable):
    args: list[str] | None = None
    command: Words | None = None
    env: dict[str, str] = {}
    workload: str | None = None
    sizes: Annotated[list[int | float], Field(min_length=1)] | None = None
    size_label: str = "Size"
    timeout_s: Annotated[float, Field(gt=0)] | None = None
    ignore_output: list[str] = []
    check_output: bool = True
    pairing: _Pairing | None = None
    format: str | None = None
    metrics: dict[str, MetricTable] = {}
    judge_process: bool | None = None
    kernel_times: bool = False
    threshold: _Thresholds = None


class GateTable(_StrictTable):
    fail_on: list[Condition] = []
    metrics: Words | None = None
    threshold: _Thresholds = None


class Config(_StrictTable):
    target: TargetTable = TargetTable()
    tests: dict[str, TestTable] = {}
    suites: dict[str, Words] = {}
    gate: GateTable = GateTable()

    @property
    def policy(self) -> Policy:
        """What trips the gate, with the thresholds of [gate] and of each test.

        In a `Threshold`, an empty test or metric name stands for all tests or all metrics.
        """
        settings = {"": self.gate.threshold, **{name: test.threshold for name, test in self.tests.items()}}
        thresholds = []
        for test, setting in settings.items():
            if isinstance(setting, dict):
                thresholds += [Threshold(test, metric, pct) for metric, pct in setting.items()]
            elif setting:
                thresholds.append(Threshold(test, "", setting))
        return Policy(tuple(self.gate.fail_on), tuple(self.gate.metrics or ()), tuple(thresholds))


def find(start: Path, top: Path | None) -> Path | None:
    """The nearest configuration from `start` up to `top`; without a `top`, only in `start`."""
    for folder in (start, *start.parents):
        if (folder / FILE_NAME).is_file():
            return folder / FILE_NAME
        if top is None or folder == top:
            break
    return None


def load(path: Path) -> Config:
    """Read the file. Raise `UsageError` with the cause and the fix for the first mistake in it."""
    try:
        config = Config.model_validate(read_toml(path, "a configuration", LIMIT_MB))
    except ValidationError as error:
        # A threshold may be a number or a table. For a faulty table, pydantic also complains that it is no number, and
        # that complaint is passed over.
        first = next(
            (item for item in error.errors() if not (item["type"] == "float_type" and isinstance(item["input"], dict))),
            error.errors()[0],
        )
        raise UsageError(f"{path}: {_explain(first['type'], first['loc'], first['msg'], first['input'])}") from None
    if problem := _target_problem(config.target):
        raise UsageError(f"{path}: [target] {problem}")
    for name, test in config.tests.items():
        problem = _problem(test) or _own_numbers_problem(test)
        if problem:
            raise UsageError(f"{path}: [tests.{name}] {problem}")
    if problem := _clash(config.tests) or _unknown_metric(config):
        raise UsageError(f"{path}: {problem}")
    return config


def _explain(kind: str, location: tuple[int | str, ...], message: str, value: object) -> str:
    """Turn one of pydantic's errors into a sentence in the file's own terms."""
    keys = [part for part in location if isinstance(part, str) and part not in ("int", "float", "constrained-float")]
    keys = [key for key in keys if not key.startswith("dict[")]
    if kind == "extra_forbidden":
        tables: Mapping[str, type[_StrictTable]] = {"target": TargetTable, "tests": TestTable, "gate": GateTable}
        table: type[_StrictTable]
        if len(keys) > 4:
            table = MetricTable
        elif len(keys) > 1:
            table = tables[keys[0]]
        else:
            table = Config
        known = list(table.model_fields)
        return f"unknown key '{'.'.join(keys)}'.{did_you_mean(keys[-1], known)} Known there: {', '.join(known)}."
    if kind == "missing":
        return f'[{".".join(keys[:-1])}] does not say which way is better. Add better = "lower" or better = "higher".'
    if kind in ("model_type", "dict_type"):
        return f"'{'.'.join(keys)}' must be a table, as in [{'.'.join(keys)}]."
    fix = {"list_type": ' Write a list, as ["a", "b"].', "string_type": " Put it in quotes."}.get(kind, "")
    return f"'{'.'.join(keys)}' holds {value!r}: {message[0].lower()}{message[1:]}.{fix}"


def _target_problem(target: TargetTable) -> str:
    if target.entry and target.module is not None:
        return "has both entry and module. Keep entry for a script, or module for python -m."
    if target.module is not None and not all(part.isidentifier() for part in target.module.split(".")):
        return f"module is {target.module!r}, which is not a module's name. Write it as for python -m, as in tool.cli."
    for package in target.packages:
        if not re.fullmatch(r"[A-Za-z0-9][\w.-]*(\s*[\[<>=!~;@(].*)?", package):
            return f'packages holds {package!r}. Give one package in each item, as in ["numpy", "rich>=13"].'
    return ""


def _problem(test: TestTable) -> str:
    for name, value in test.env.items():
        if not re.fullmatch(r"[^=\0]+", name) or "\0" in value:
            return f'env has {name!r}, which cannot be a variable. Write env = {{ NAME = "value" }}.'
    if test.args is not None and test.command is not None:
        return "has both args and command. Keep args for the entry script, or command for any other program."
    if test.sizes and len(set(test.sizes)) < len(test.sizes):
        return "names a size twice. Keep one."
    for pattern in test.ignore_output:
        try:
            re.compile(pattern)
        except re.error as error:
            return f"ignore_output: '{pattern}' is not a regular expression ({error})."
    return ""


def _own_numbers_problem(test: TestTable) -> str:
    """Check the keys with which a test reports numbers of its own: format, metrics and judge_process."""
    known = [*FORMATS, ASV]
    if test.format is not None and test.format not in known:
        return f"has the unknown format '{test.format}'.{did_you_mean(test.format, known)} Known: {', '.join(known)}."
    if test.format == ASV and (
        unused := sorted(test.model_fields_set - {"format", "env", "timeout_s", "pairing", "threshold"})
    ):
        return f"has the format asv, whose benchmarks say themselves how they run. Leave {unused[0]} out."
    if test.judge_process is False and not (test.format or test.metrics):
        return "has judge_process = false, and nothing else to judge. Add a format or metrics."
    if len(test.metrics) > MOST_METRICS:
        return f"has {len(test.metrics)} metrics, and the limit is {MOST_METRICS}. Use one with a (?P<row>...) group."
    for name, metric in test.metrics.items():
        if not re.fullmatch(r"[A-Za-z]\w{0,59}", name, re.ASCII):
            return f"has the metric {name!r}. Name it with up to 60 letters, digits and underscores, as tokens_per_s."
        if name in _TAKEN:
            return f"has the metric {name}, which perf-compare measures itself. Give yours another name."
        if not metric.unit.isprintable() or len(metric.unit) > _LONGEST_UNIT:
            return f"metrics.{name}: unit must be one line of up to {_LONGEST_UNIT} characters."
        if problem := _pattern_problem(test, metric):
            return f"metrics.{name}: {problem}"
    return ""


def _pattern_problem(test: TestTable, metric: MetricTable) -> str:
    if test.format:
        has_more = metric.pattern is not None or metric.resolution is not None or metric.repeats
        return "beside a format, a metric names a counter, and has only unit and better." if has_more else ""
    if metric.pattern is None:
        return r"it has no pattern. Add one, as in pattern = 'speed: (?P<value>\S+)'."
    try:
        groups = re.compile(metric.pattern).groupindex
    except (re.error, OverflowError) as error:
        return f"'{metric.pattern}' is not a regular expression ({error})."
    if "value" not in groups:
        return r"the pattern has no group named value. Put (?P<value>\S+) where the number is."
    for group in groups:
        if group not in GROUPS:
            return f"the pattern has the group '{group}'.{did_you_mean(group, GROUPS)} Known: {', '.join(GROUPS)}."
    if test.sizes and "size" in groups:
        return "the pattern has a size group, and the test has sizes. Keep one of them."
    return ""


def _unknown_metric(config: Config) -> str:
    """Check that the gate names only metrics that exist, since a misspelt one would never trip it.

    This cannot be checked if a test has a format, because only a harness's runs tell which metrics it has.
    """
    known = [metric.name for metric in BUILT_IN if metric.role == "judged"]
    known += [name for test in config.tests.values() for name in test.metrics]
    named = [*config.policy.metrics, *(threshold.metric for threshold in config.policy.thresholds if threshold.metric)]
    if any(test.format for test in config.tests.values()):
        return ""
    for name in named:
        if name not in known:
            hints = f"{did_you_mean(name, known)} Known: {', '.join(known)}."
            return f"the gate names the metric '{name}', which no test has.{hints}"
    return ""


def _clash(tests: Mapping[str, TestTable]) -> str:
    """Check that no two tests would be confused in a report.

    A report has one column for each metric's name, so all tests must define it alike. And a benchmark is named
    'test/benchmark', so no other test may have a name of that form.
    """
    first: dict[str, tuple[str, MetricTable]] = {}
    for name, test in tests.items():
        for metric, definition in test.metrics.items():
            other, known = first.setdefault(metric, (name, definition))
            if (known.unit, known.better) != (definition.unit, definition.better):
                return f"the tests {other} and {name} give {metric} different units or directions. Rename one."
        if test.format or test.metrics:
            for other in tests:
                if other.startswith(f"{name}/"):
                    return f"the test '{other}' could be taken for a benchmark of the test '{name}'. Rename one."
    return ""
