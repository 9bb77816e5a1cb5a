"""Tells what a path holds. A file is recognised by its content, since its suffix may be anything."""

from pathlib import Path
from typing import Literal

from pipeline.readers.benchmarks.formats import saved_formats
from pipeline.readers.rocshmem_log import parse_log
from pipeline.readers.rocshmem_round import operation_of
from pipeline.readers.sheet import find_header
from variants.system.errors import UsageError
from variants.system.text import decode

Content = Literal["stored", "folder", "log", "other"]
_HEAD_BYTES = 1 << 20
# In the log of a CI job, the whole build comes before the results.
_LONG_HEAD_BYTES = 64 << 20
_SAMPLE_COLUMNS = {"test", "variant", "metric"}
_TABLES = (".csv", ".tsv")


def content_of(path: Path) -> Content:
    """The kind of input at a path. 'stored' is our own output folder or samples.csv, and 'log' is rocSHMEM's."""
    if path.is_dir():
        ours = any((path / sub / "experiment.json").is_file() for sub in ("runs", ""))
        return "stored" if ours else "folder"
    # A .log file is not opened here. There may be hundreds of thousands, and one without rows still counts.
    if path.suffix == ".log":
        return "log"
    text = _head(path)
    if find_header(text.splitlines(), _SAMPLE_COLUMNS.issubset).titles:
        return "stored"
    log = parse_log(text)
    # Any other table goes to the reader of samples.csv, which can say best what is wrong with it.
    if path.suffix.lower() in _TABLES and not log.tables:
        return "stored"
    return "log" if log.tables or log.crash else "other"


def harness_of(path: Path) -> str:
    """The name of the format, if a benchmark harness wrote this file. Otherwise the empty string."""
    if path.suffix == ".log" and operation_of(path.name):
        return ""
    found = saved_formats(head := _head(path))
    if head and not found and path.stat().st_size > _HEAD_BYTES and path.suffix.lower() not in _TABLES:
        found = saved_formats(_head(path, _LONG_HEAD_BYTES))
    return next(iter(found), "")


def _head(path: Path, size: int = _HEAD_BYTES) -> str:
    """The start of a text file. It is empty for a folder, and for a binary such as an archive or a program."""
    if not path.is_file():
        return ""
    try:
        with path.open("rb") as stream:
            text = decode(stream.read(size))
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from None
    return "" if "\0" in text else text
