"""The answer in a reviewer's words."""

import re

import pytest

from pipeline.analysis.report import analyse
from pipeline.model.metrics import own_metric
from plots import formats
from plots.terminal import overview
from plots.wording import amounts, story
from tests.support.synthetic import noisy, recording


def rounds(seed, **values):
    columns = [noisy(value, 8, 0.003, seed=seed + place) for place, value in enumerate(values.values())]
    return [dict(zip(values, row, strict=True)) for row in zip(*columns, strict=True)]


def report_of(**after):
    before = {"wall_s": 0.041, "cpu_s": 0.04, "peak_rss_mb": 100}
    return analyse(recording({"t": {"baseline": rounds(0, **before), "pr": rounds(9, **(before | after))}}))


@pytest.mark.parametrize(
    ("after", "told"),
    [
        ({"wall_s": 0.27, "cpu_s": 0.265}, [("wall_s", "6.6× slower")]),
        ({"wall_s": 0.0041, "cpu_s": 0.004}, [("wall_s", "10× faster")]),
        ({"wall_s": 0.27}, [("wall_s", "6.6× slower"), ("cpu_s", "unchanged")]),
        ({"wall_s": 0.0135, "cpu_s": 0.12}, [("cpu_s", "3.0× slower"), ("wall_s", "3.0× faster")]),
        ({"peak_rss_mb": 300}, [("peak_rss_mb", "3.0× more")]),
    ],
)
def test_a_case_has_one_row_and_other_metrics_only_where_they_tell_more(after, told):
    (row,) = story.rows(report_of(**after))
    assert [(result.metric, story.change(result)) for result in (row.lead, *row.others)] == told


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        *((0.0412, "s", "41.2 ms"), (0.9999, "s", "1.00 s"), (1500, "us", "1.50 ms"), (0.3, "ns", "0.300 ns")),
        *(
            (2048, "MB", "2.00 GB"),
            (0, "s", "0 s"),
            (-2.5, "ms", "-2.50 ms"),
            (1234567, "tokens/s", "1,234,567 tokens/s"),
        ),
    ],
)
def test_a_value_is_in_the_unit_that_suits_it(value, unit, text):
    assert amounts.quantity(value, own_metric("m", unit)) == text


def test_no_format_for_people_prints_a_figure_that_cannot_be_used(tmp_path, capsys):
    report = analyse(recording({"wild": {"baseline": [1, 0.001, 90], "pr": [70, 1, 0.002]}}))
    formats.write(report, tmp_path, ["md", "txt"])
    overview.show(report, full_table=True)
    texts = [
        capsys.readouterr().out,
        *((tmp_path / name).read_text() for name in ("summary.md", "heatmap_summary.txt")),
    ]
    assert not any(re.search(r"\d{6}(\.\d)?%|geometric|detectable", text) for text in texts)
