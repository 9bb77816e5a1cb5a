"""The heatmap and the curves."""

import math
import os
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np
import pytest
from matplotlib.colors import to_rgb
from matplotlib.text import Text
from PIL import Image

from pipeline.analysis.report import analyse
from pipeline.model.runs import Curve, Run
from plots import formats
from plots.figures import canvas, cores, curves, fonts, frames, heatmap, pictures
from tests.support import synthetic

LONG = "users/someone/a-very-long-branch-name-with-{}-in-the-middle-of-it-and-then-much-more-text"


def pages(report, tmp_path, monkeypatch, count=1):
    """The heatmap's first figures, drawn but not saved."""
    figures = []
    monkeypatch.setattr(canvas, "save", lambda figure, _: figures.append(figure))
    for draw in heatmap.drawings(report, tmp_path)[:count]:
        draw()
    return figures


def has_colour(pixels, colour):
    return (np.abs(pixels - np.array(to_rgb(colour)) * 255).max(axis=2) < 2).any()


@pytest.mark.parametrize("variants", [1, 3, 8])
def test_no_text_of_a_heatmap_touches_another_or_the_edge(variants, tmp_path, monkeypatch):
    report = analyse(synthetic.large(5, variants, name=LONG))
    report = replace(report, results=tuple(replace(result, output="differs") for result in report.results))
    (figure,) = pages(report, tmp_path, monkeypatch)
    figure.canvas.draw()
    axes = figure.axes[0]
    texts = [*axes.texts, *axes.get_yticklabels(), *axes.get_xticklabels(), axes.title, *figure.texts]
    boxes = [(text.get_text(), Text.get_window_extent(text)) for text in texts]
    assert [(a, b) for (a, one), (b, other) in combinations(boxes, 2) if one.overlaps(other)] == []
    assert all(figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max) for _, box in boxes)
    assert len({label.get_text() for label in axes.get_yticklabels()}) == 5
    assert len({text.get_text() for text in axes.texts[-variants:]}) == variants


def test_every_verdict_can_be_told_without_colour_and_only_decided_ones_have_any(tmp_path, monkeypatch):
    base = synthetic.noisy(1, 10, 0.005)
    sides = {"a": [2.5 * v for v in base], "b": [0.6 * v for v in base], "c": base, "d": base[:1], "f": base}
    values = {test: {"baseline": base, "new": new} for test, new in sides.items()} | {"e": {"baseline": base}}
    crash = Run("f", None, "new", 11, "s", status="failed")
    (figure,) = pages(analyse(synthetic.recording(values, extra=[crash])), tmp_path, monkeypatch)
    cells = [text.get_text() for text in figure.axes[0].texts[:6]]
    assert cells[:3] == ["▼ 2.5× slower", "▲ +40.0", "= +0.0"] and cells[3][0] == "?"
    assert cells[4:] == ["missing", "✕ failed"]
    assert list(np.ma.getmaskarray(figure.axes[0].collections[0].get_array()).ravel()) == [False] * 2 + [True] * 4


def test_many_rows_make_pages_with_the_worst_and_the_noted_first(tmp_path, monkeypatch):
    base = synthetic.noisy(1, 6, 0.005)
    factors = {f"t{n}": 1 for n in range(120)} | {"t110": 2, "t99": 3}
    report = analyse(synthetic.recording({t: {"a": base, "b": [v * f for v in base]} for t, f in factors.items()}))
    figures = pages(replace(report, warnings=("t118: slower at middle sizes",)), tmp_path, monkeypatch, 9)
    labels = [[label.get_text() for label in figure.axes[0].get_yticklabels()] for figure in figures]
    assert list(map(len, labels)) == [50, 50, 20] and labels[0][:3] == ["t99", "t110", "t118 *"]


def test_odd_names_and_odd_values_are_drawn(tmp_path):
    names = ["$\\frac{$", "../a/b", "\x00\x1b[2J\n", "界"]
    gaps = Curve((0, 8, 16), {"msg_latency_us": (0.0, math.nan, 1.0), "msg_bw_gbs": (math.nan,) * 3})
    values = {name: {"$a$": [0.0], "_b^{": [1e-9]} for name in names}
    pictures.write(analyse(synthetic.recording(values, extra=[Run("gaps", None, "$a$", 1, "s", curve=gaps)])), tmp_path)
    assert len(list(tmp_path.glob("per_test/*_latency.png"))) == 5
    assert sorted(path.name for path in tmp_path.iterdir()) == ["heatmap_summary.png", "per_test"]


def test_a_reused_frame_holds_nothing_of_the_picture_before(tmp_path):
    def drawn(tests):
        values = {(test, size): sides for test, sides in tests.items() for size in (1, 2)}
        for draw in curves.drawings(analyse(synthetic.recording(values)), tmp_path):
            draw()
        return np.asarray(Image.open(tmp_path / "per_test/z_latency.png"))

    frames._drawn.cache_clear()
    alone = drawn({"z": {"old": [1.0], "new": [1.9]}})
    after_another = drawn({"a": {"old": [1.9], "new": [0.4]}, "z": {"old": [1.0], "new": [1.9]}})
    assert frames._drawn.cache_info().misses == 1
    assert np.array_equal(alone, after_another)
    assert has_colour(alone[100:200], "tab:blue") and not has_colour(alone[200:700], "tab:blue")


@pytest.mark.parametrize(("least", "most"), [(0, 0), (0, 3), (1, 1), (0.85, 1e5), (1.08, 999), (1e-7, 1e9)])
def test_an_axis_holds_all_values(least, most):
    low, high = frames.value_axis("", least, most, may_be_log=True).limits
    assert low <= least and most < high


def test_eight_variants_differ_without_colour():
    assert len({canvas.style(place)[1] for place in range(9)}) == 9


def test_every_drawing_is_made_once_and_a_forks_error_is_reported(tmp_path, monkeypatch):
    def note(number):
        with (tmp_path / "drawn").open("a") as stream:
            stream.write(f"{number}\n")

    def dies_in_a_fork(parent=os.getpid()):  # noqa: B008
        note(-1) if os.getpid() == parent else os._exit(1)

    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1})
    cores.draw_all([partial(note, number) for number in range(20)])
    with pytest.raises(OSError, match=r"was killed.*--formats"):
        cores.draw_all([dies_in_a_fork] * 4)
    assert sorted(map(int, (tmp_path / "drawn").read_text().split())) == list(range(20))
    with pytest.raises(FileNotFoundError):
        cores.draw_all([partial(note, 0), *[(tmp_path / "absent").read_text] * 5])


def test_a_pool_that_cannot_start_is_reported_with_the_way_out(monkeypatch):
    def without_shared_memory(*_):
        raise OSError(38, "Function not implemented")

    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1})
    monkeypatch.setattr(cores, "ProcessPoolExecutor", without_shared_memory)
    with pytest.raises(OSError, match=r"/dev/shm.*--formats"):
        cores.draw_all([print] * 4)


def test_a_saved_picture_has_every_pixel(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (7, 5, 3), dtype=np.uint8)
    canvas.save_image(Image.fromarray(pixels), tmp_path / "a.png")
    with Image.open(tmp_path / "a.png") as read:
        assert (np.asarray(read) == pixels).all()
        assert round(read.info["dpi"][0]) == canvas.DPI


def test_a_name_in_another_script_is_drawn_with_an_installed_font(tmp_path):
    fonts.provide_for("解析行数")
    if len(fonts.families()) == 1:
        pytest.skip("no font with Chinese letters is installed")
    for name in ("解析", "行数"):
        (tmp_path / name).mkdir()
        formats.write(analyse(synthetic.recording({name: {"baseline": [1], "new": [1]}})), tmp_path / name, ["png"])
    assert len({path.read_bytes() for path in tmp_path.glob("*/heatmap_summary.png")}) == 2


def test_a_heatmap_names_the_commits_that_it_compares(tmp_path, monkeypatch):
    report = analyse(synthetic.large(2, 2))
    baseline, committed, edited = report.experiment.variants
    sides = (
        replace(baseline, commit="a" * 40),
        replace(committed, commit="b" * 40),
        replace(edited, commit="d" * 40, origin="ccccccccc with uncommitted changes", uncommitted=True),
    )
    (figure,) = pages(replace(report, experiment=replace(report.experiment, variants=sides)), tmp_path, monkeypatch)
    axes = figure.axes[0]
    assert "vs baseline at aaaaaaaaa " in axes.get_title()
    assert [" ".join(text.get_text().split()) for text in axes.texts[-2:]] == [
        "variant-1 bbbbbbbbb",
        "variant-2 ccccccccc with uncommitted changes",
    ]
