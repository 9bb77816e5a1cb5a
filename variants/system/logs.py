"""Writes the logs of builds and other tools with secrets masked, because CI systems cache the work folder."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from variants.system.secrets.masking import Masker
from variants.system.text import decode_output

_PIECE_BYTES = 1 << 20


@contextmanager
def masked_log(log: Path) -> Iterator[Path]:
    """Yields a private temporary file for a program to write to.

    However the block ends, `log` gets a copy with secrets masked.
    """
    log.parent.mkdir(parents=True, exist_ok=True)
    log.unlink(missing_ok=True)
    with tempfile.TemporaryDirectory(prefix="perf-compare-log-") as folder:
        raw = Path(folder, log.name)
        raw.touch()
        try:
            yield raw
        finally:
            _copy_masked(raw, log)


def _copy_masked(raw: Path, log: Path) -> None:
    mask = Masker()
    log.touch(mode=0o600)
    with raw.open("rb") as source, log.open("wb") as copy:
        while lines := source.readlines(_PIECE_BYTES):
            copy.write(mask.setting(decode_output(b"".join(lines))).encode())
