"""The file that carries a history."""

import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.model.commits import IntermittentFailure
from pipeline.store.ledger import FILE, Ledger
from pipeline.store.lines import sealed
from tests.support.history_simulation import World, stepped
from variants.system.errors import UsageError


def written():
    world = World([*stepped({2: 1.3}, 3), None])
    history = world.night()
    with tempfile.TemporaryDirectory() as folder:
        ledger = Ledger(Path(folder))
        for result in world.results:
            ledger.add(result)
        ledger.announce(history)
        return world, ledger.path.read_bytes(), ledger.results


WORLD, CONTENT, RESULTS = written()


def opened(folder, content):
    (folder / FILE).write_bytes(content)
    return Ledger(folder)


@pytest.mark.parametrize("content", [CONTENT, CONTENT.replace(b"\n", b"\r\n"), CONTENT.rstrip()])
def test_what_was_stored_gives_the_same_history(tmp_path, content):
    ledger = opened(tmp_path, content)
    again = World(WORLD.times, results=ledger.results, announced=ledger.announced)
    first, second = WORLD.night(), again.night()
    assert (again.runs, ledger.damaged) == (0, 0)
    assert second.curves == first.curves
    assert [(step.key, step.result.interval_pct, step.is_new) for step in second.steps] == [
        (step.key, step.result.interval_pct, False) for step in first.steps
    ]


@given(st.integers(0, len(CONTENT)))
def test_a_write_that_was_cut_short_costs_only_its_line(cut):
    with tempfile.TemporaryDirectory() as name:
        ledger = opened(Path(name), CONTENT[:cut])
        kept = list(ledger.results)
        assert kept == RESULTS[: len(kept)]
        assert len(kept) >= min(CONTENT[:cut].count(b"\n"), len(RESULTS))
        ledger.add(RESULTS[0])
        again = Ledger(Path(name))
        assert (again.results, again.damaged) == ([*kept, RESULTS[0]], 0)


@given(st.integers(0, CONTENT.index(b"\n") - 1), st.binary(min_size=1, max_size=8))
def test_damage_in_a_line_never_gives_another_result(place, junk):
    with tempfile.TemporaryDirectory() as name:
        ledger = opened(Path(name), CONTENT[:place] + junk + CONTENT[place + 1 :])
        assert all(result in RESULTS for result in ledger.results)
        assert ledger.damaged or ledger.results == RESULTS


def test_a_newer_format_and_a_foreign_file_are_refused(tmp_path):
    with pytest.raises(UsageError, match="newer perf-compare"):
        opened(tmp_path, CONTENT + sealed(b'{"format":2}'))
    with pytest.raises(UsageError, match="Restore it from a copy"):
        opened(tmp_path, CONTENT.decode().encode("utf-16"))


def test_secrets_are_masked(tmp_path, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "s3cr3t-0f-th3-t3st")
    failure = IntermittentFailure("1", "work", None, "bad s3cr3t-0f-th3-t3st")
    Ledger(tmp_path).add(replace(RESULTS[0], failures={"1": failure.reason}, intermittent=(failure,)))
    (stored,) = Ledger(tmp_path).results
    assert (stored.failures, stored.intermittent) == ({"1": "bad ***"}, (failure._replace(reason="bad ***"),))
