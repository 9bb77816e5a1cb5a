"""Stored runs. The folder of an experiment holds these files, whose fields are those of `model/runs.py`:

    experiment.json          what was asked, with the format version; replaced atomically
    <id>-<session>.jsonl     the runs, as lines of a CRC-32 in hex, a space and JSON
    blobs/<digest>.gz        outputs, profiles and the like, named by the start of their SHA-256

A line of a log is either a list of runs, or the number of such lines in a round, which closes that round.
Only one worker ever writes to a log, and a round counts only once it is closed. Secrets are masked on the way in.
"""

import gzip
import hashlib
import json
import secrets
import time
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from pydantic import ConfigDict, TypeAdapter, ValidationError

from pipeline.model.names import plural
from pipeline.model.runs import Experiment, Recording, Run
from pipeline.store import migrations
from pipeline.store.lines import is_ended, payload_of, sealed
from pipeline.store.masking import masked_experiment, masked_run
from variants.system.errors import UsageError
from variants.system.files import write_atomically
from variants.system.secrets.masking import Masker

FORMAT = 1
_DIGEST_LENGTH = 20
_GZIP = 16 + zlib.MAX_WBITS
_EXPERIMENT = TypeAdapter(Experiment)
_RUNS = TypeAdapter(list[Run], config=ConfigDict(ser_json_inf_nan="constants"))


def new_id() -> str:
    """Return a new id for an experiment or a session. Ids sort by the time at which they were made."""
    now = time.time()
    return f"{time.strftime('%Y%m%dT%H%M%S', time.gmtime(now))}{int(now % 1 * 1000):03d}{secrets.token_hex(2)}"


def blob_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:_DIGEST_LENGTH]


class Blobs(Mapping[str, bytes]):
    """The stored outputs, profiles and the like of one experiment, by digest. A damaged blob counts as absent."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder / "blobs"

    def add_text(self, pieces: Iterable[str], *, keep: bool = True) -> str:
        """Mask and store a text, and return its digest. Without `keep`, only the digest is computed.

        Only the last piece may end inside a line, since each piece is masked by itself.
        """
        mask, hasher, packer = Masker(), hashlib.sha256(), zlib.compressobj(6, wbits=_GZIP)
        packed = bytearray()
        for piece in pieces:
            content = mask(piece).encode()
            hasher.update(content)
            packed += packer.compress(content) if keep else b""
        name = hasher.hexdigest()[:_DIGEST_LENGTH]
        if keep and not (self._folder / f"{name}.gz").exists():
            write_atomically(self._folder / f"{name}.gz", bytes(packed + packer.flush()))
        return name

    def add_json(self, document: bytes) -> str:
        """Mask and store a JSON document, and return its digest."""
        return self.restore(json.dumps(Masker().document(json.loads(document)), separators=(",", ":")).encode())

    def restore(self, content: bytes) -> str:
        """Store content without masking it, and return its digest. It must be masked already, as another store's is."""
        name = blob_digest(content)
        if not (self._folder / f"{name}.gz").exists():
            write_atomically(self._folder / f"{name}.gz", gzip.compress(content, 6, mtime=0))
        return name

    def __getitem__(self, name: str) -> bytes:
        try:
            content = gzip.decompress((self._folder / f"{name}.gz").read_bytes()) if name.isalnum() else b""
        except (OSError, EOFError, zlib.error):
            raise KeyError(name) from None
        if blob_digest(content) != name:
            raise KeyError(name)
        return content

    def __iter__(self) -> Iterator[str]:
        return (path.stem for path in self._folder.glob("*.gz"))

    def __len__(self) -> int:
        return sum(1 for _ in self)


class RunLog:
    """The log file to which one session appends its runs."""

    def __init__(self, folder: Path, experiment_id: str, session: str) -> None:
        self._path = folder / f"{experiment_id}-{session}.jsonl"

    def add_round(self, runs: list[Run]) -> None:
        """Append a line for each side's runs, and close the round with a line that holds the number of those lines."""
        mask = Masker()
        by_side = [
            [masked_run(run, mask) for run in side_runs] for _, side_runs in groupby(runs, lambda run: run.variant)
        ]
        with self._path.open("ab") as stream:
            stream.writelines(
                sealed(_RUNS.dump_json(side_runs, by_alias=True, exclude_defaults=True)) for side_runs in by_side
            )
            stream.write(sealed(b"%d" % len(by_side)))


def without_secrets(recording: Recording) -> Recording:
    """Mask a recording that was read from other programs' files, and so never passed through a `RunLog`."""
    mask = Masker()
    runs = tuple(masked_run(run, mask) for run in recording.runs)
    return replace(recording, experiment=masked_experiment(recording.experiment), runs=runs)


def save_experiment(folder: Path, experiment: Experiment) -> None:
    content = {"format": FORMAT, **_EXPERIMENT.dump_python(masked_experiment(experiment), mode="json", by_alias=True)}
    write_atomically(folder / "experiment.json", json.dumps(content, indent=1).encode())


def save_runs(folder: Path, experiment_id: str, runs: Iterable[Run], blobs: Mapping[str, bytes]) -> None:
    """Store finished runs, such as reused ones, with their blobs. They keep their sessions, so pairs stay pairs."""
    lines = []
    for _, group in groupby(runs, lambda run: (run.session, run.task_case, run.kind, run.round)):
        whole_round = list(group)
        lines += [sealed(_RUNS.dump_json(whole_round, by_alias=True, exclude_defaults=True)), sealed(b"1")]
        copy_blobs(folder, (name for run in whole_round for name in run.blobs.values()), blobs)
    write_atomically(folder / f"{experiment_id}-{new_id()}.jsonl", b"".join(lines))


def keep_only(folder: Path, experiment_id: str, runs: Iterable[Run]) -> None:
    """Replace the experiment's stored runs by these.

    The new log is written before the old ones are removed. A kill in between leaves runs stored twice, which `load`
    reads once.
    """
    logs = list(folder.glob(f"{experiment_id}-*.jsonl"))
    save_runs(folder, experiment_id, runs, {})
    for path in logs:
        path.unlink()


def copy_blobs(folder: Path, names: Iterable[str], blobs: Mapping[str, bytes]) -> None:
    for name in names:
        if not (folder / "blobs" / f"{name}.gz").exists() and (content := blobs.get(name)) is not None:
            Blobs(folder).restore(content)


def save(folder: Path, recording: Recording) -> None:
    experiment = recording.experiment
    save_runs(folder, experiment.id, recording.runs, recording.blobs)
    copy_blobs(folder, (name for variant in experiment.variants for name in variant.blobs.values()), recording.blobs)
    save_experiment(folder, experiment)


def load_experiment(folder: Path) -> Experiment:
    path = folder / "experiment.json"
    try:
        content = json.loads(path.read_bytes())
        if content["format"] > FORMAT:
            raise UsageError(
                f"{folder} was written by a newer perf-compare (format {content['format']}; this one reads up to "
                f"{FORMAT}). Upgrade perf-compare to open it."
            )
        return _EXPERIMENT.validate_python(content)
    except (OSError, ValueError, KeyError, TypeError) as error:
        detail = str(error).splitlines()[0]
        raise UsageError(f"{path} is damaged ({detail}). Restore it from a copy, or measure again.") from None


def load(folder: Path) -> Recording:
    """Read an experiment with its complete rounds. Damaged lines are left out, with a warning."""
    experiment = load_experiment(folder)
    runs: list[Run] = []
    warnings: list[str] = []
    seen: set[tuple[object, ...]] = set()
    doubts = migrations.Doubts()
    for path in sorted(folder.glob("*.jsonl")):
        if path.name.startswith(f"{experiment.id}-"):
            rounds, damaged = _whole_rounds(path, doubts)
            if damaged:
                lines = plural(damaged, "damaged line")
                warnings.append(f"The stored file {path.name} has {lines}; the affected rounds are left out.")
            for whole_round in rounds:
                # A round can be stored twice, as when a job that was given up for dead finished it after all. Only the
                # first copy counts. Warm-ups, which are round 0, may rightly occur more than once.
                keys = {(run.task_case, run.kind, run.round, run.variant) for run in whole_round if run.round}
                if seen.isdisjoint(keys):
                    seen |= keys
                    runs += whole_round
    return Recording(experiment, tuple(doubts.as_notes(runs)), Blobs(folder), tuple(warnings))


def newest_first(store: Path) -> list[Path]:
    return sorted((path.parent for path in store.glob("*/experiment.json")), reverse=True)


def _whole_rounds(path: Path, doubts: migrations.Doubts) -> tuple[list[list[Run]], int]:
    """The rounds that were closed, and the number of damaged lines."""
    rounds = []
    pending: list[list[Run]] = []
    damaged = 0
    with path.open("rb") as stream:
        for line in stream:
            if not (payload := payload_of(line)):
                if is_ended(line):
                    damaged += 1
                pending = []
            elif payload.isdigit():
                if len(pending) == int(payload):
                    rounds.append([run for runs in pending for run in runs])
                pending = []
            else:
                try:
                    pending.append(_RUNS.validate_json(payload))
                    doubts.collect(payload, pending[-1])
                except ValidationError:
                    damaged += 1
    return rounds, damaged
