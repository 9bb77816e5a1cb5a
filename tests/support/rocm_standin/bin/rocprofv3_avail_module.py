"""What revisions from August 2025 ask for the counters that the GPU has."""

from types import SimpleNamespace

avail = SimpleNamespace(
    loadLibrary=SimpleNamespace(), get_counters=lambda: {"gpu": [SimpleNamespace(name="SQ_WAVES", block="SQ")]}
)
