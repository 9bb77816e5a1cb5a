"""Writes report.json. Programs rely on its keys: add to them, and never rename or remove one."""

import json
from dataclasses import asdict
from pathlib import Path

from pipeline.model.metrics import Metric
from pipeline.model.report import Report, Result
from pipeline.model.runs import Plan
from plots.exports import hotspots, kernels
from plots.wording import story

FORMAT = 1
_VARIANT_KEYS = ("name", "commit", "origin", "uncommitted", "env", "build_args", "python", "packages", "installed")
_RESULT_KEYS = (
    *("test", "size", "variant", "metric", "baseline", "value", "change_pct", "interval_pct", "verdict"),
    *("runs", "outliers", "output", "paired", "detectable_pct", "runs_needed", "note"),
    *("estimate_pct", "pairing", "lengthened", "difference", "threshold_pct"),
)


def write(report: Report, folder: Path) -> None:
    (folder / "report.json").write_text(json.dumps(document(report), allow_nan=False, indent=1) + "\n")


def document(report: Report) -> dict[str, object]:
    experiment = report.experiment
    measured = {series.metric for series in report.series} | {result.metric for result in report.results}
    return {
        "format": FORMAT,
        "target": experiment.target,
        "suite": experiment.suite,
        "started": experiment.started,
        "command": experiment.command,
        "host": asdict(experiment.host) if experiment.host else None,
        "finished": experiment.finished,
        "threshold_pct": experiment.plan.threshold_pct,
        "seed": experiment.plan.seed,
        "baseline": report.baseline,
        "answer": story.headline(report),
        "tripped": report.tripped,
        "not_affected": [side.name for side in experiment.unaffected],
        "variants": [
            {
                **{key: getattr(variant, key) for key in _VARIANT_KEYS},
                "code_checked": variant.name in report.code_checked,
            }
            for variant in experiment.variants
        ],
        "changed_code": [
            {
                "variant": coverage.variant,
                "file": file.name,
                "changed": file.changed,
                "ran": None if file.unknown and not file.ran else file.ran,
                "not_reached": file.unreached,
            }
            for coverage in report.coverage
            for file in coverage.files
        ],
        "metrics": [_metric(report.metrics[name], experiment.plan) for name in report.metrics if name in measured],
        "results": [_result(result) for result in report.results],
        "pairing": [
            {**paired.case._asdict(), "pairing": paired.pairing, "reason": paired.reason} for paired in report.pairings
        ],
        "overall": [asdict(overall) for overall in report.overall],
        "hotspots": hotspots.records(report),
        "memory_hotspots": hotspots.memory_records(report),
        "kernels": kernels.records(report),
        "outputs": [
            {**check.case._asdict(), "variant": check.variant, "output": check.status, "detail": check.detail}
            for check in report.outputs
        ],
        "failures": [
            {**failure.case._asdict(), "variant": failure.variant, "reason": failure.reason, "stderr": failure.stderr}
            for failure in report.failures
        ],
        "skipped": [{"test": test.name, "reason": test.skipped} for test in report.tests if test.skipped],
        "warnings": report.warnings,
    }


def _metric(metric: Metric, plan: Plan) -> dict[str, object]:
    better = None
    if metric.role != "undefined":
        better = "lower" if metric.lower_is_better else "higher"
    gates = metric.role == "judged" and not plan.only_shows(metric.name)
    return {"name": metric.name, "unit": metric.unit, "better": better, "gates": gates}


def _result(result: Result) -> dict[str, object]:
    return {key: getattr(result, key) for key in _RESULT_KEYS}
