"""Output of any size is compared, in constant memory."""

import io
import random
import tracemalloc

import pytest

from pipeline.measure import output
from tests.support.program import CONFIG

PRINT = "import sys\nfor _ in range(34): sys.stdout.write(('x' * 1023 + '\\n') * 1024)\n"


@pytest.mark.parametrize(("last_line", "status"), [("42", "same"), ("43", "differs")])
def test_a_difference_past_what_is_stored_trips_the_gate(repo, last_line, status):
    config = CONFIG + 'ignore_output = ["^pid"]\n'
    script = PRINT + "import os; print('pid', os.getpid()); print(__file__); print({})\n"
    repo.branch_from({"perf-compare.toml": config, "tool.py": script.format(42)}, {"tool.py": script.format(last_line)})
    done = repo.quick("--fail-on", "output")
    assert (done.cell()["output"], done.status) == (status, int(status == "differs"))


def test_long_output_that_varies_on_the_branch_differs_even_if_the_program_needs_a_file(repo):
    script = "import os; os.lseek(1, 0, os.SEEK_CUR)\n" + PRINT
    repo.branch_from({"perf-compare.toml": CONFIG, "tool.py": script}, {"tool.py": script + "print(os.getpid())"})
    done = repo.quick("--fail-on", "output", "--pairing", "auto", iterations=3)
    assert (done.cell()["output"], done.status) == ("differs", 1)


def test_a_branch_that_is_often_wrong_differs(repo):
    script = "import os; open('runs', 'a').write('x'); print(os.path.getsize('runs') % 2)"
    repo.branch_from({"perf-compare.toml": CONFIG, "tool.py": "print(1)"}, {"tool.py": script})
    assert repo.quick("--fail-on", "output", iterations=10).status == 1


def test_a_branch_whose_output_varies_differs_from_a_steady_baseline(repo):
    repo.branch_from({"perf-compare.toml": CONFIG, "tool.py": "print(1)"}, {"tool.py": "import os; print(os.getpid())"})
    assert repo.quick("--fail-on", "output", iterations=3).status == 1


@pytest.mark.quick
@pytest.mark.parametrize("seed", range(30))
def test_where_the_pieces_end_does_not_matter(monkeypatch, seed):
    generator = random.Random(seed)
    words = ["/side/a", "é", "word", "\n"]
    text = ",".join(generator.choices(words, [5, 5, 5, generator.choice([0.1, 5])], k=500))
    monkeypatch.setattr(output, "_PIECE_BYTES", generator.randint(1, 50))
    monkeypatch.setattr(output, "_LONGEST_LINE_BYTES", generator.randint(20, 50))
    pieces = list(output.normalised(io.BytesIO(text.encode()), {"/side/a": "{source}"}, []))
    whole = text.replace("/side/a", "{source}").removesuffix("\n") + "\n"
    assert "".join(pieces) == whole
    assert "".join(output.abridged(pieces, 100)) == "".join(output.abridged([whole], 100))
    assert "".join(output.abridged([whole + "!"], 100)) != "".join(output.abridged([whole], 100))


@pytest.mark.quick
def test_one_endless_line_takes_little_memory():
    stream = io.BytesIO(b"x" * (200 << 20))
    tracemalloc.start()
    length = sum(map(len, output.abridged(output.normalised(stream, {}, []), 1000)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 1000 < length < 1200 and peak < 60 << 20
