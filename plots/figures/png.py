"""Write a PNG without row filters.

Pillow tries every filter on every row, which takes longer than drawing a curve does, and gains nothing on flat colours.
With Pillow at its fastest level, benchmarks/rocshmem_compare.py takes a fifth longer for 200 tests.
"""

import struct
import zlib
from pathlib import Path

import numpy as np
from PIL import Image

_METRES_PER_INCH = 0.0254


def save(image: Image.Image, path: Path, dpi: int) -> None:
    assert image.mode == "RGB"
    # Each row starts with its filter's number.
    rows = np.zeros((image.height, 1 + 3 * image.width), np.uint8)
    rows[:, 1:] = np.frombuffer(image.tobytes(), np.uint8).reshape(image.height, -1)
    per_metre = round(dpi / _METRES_PER_INCH)
    chunks = {
        b"IHDR": struct.pack(">IIBBBBB", image.width, image.height, 8, 2, 0, 0, 0),
        b"pHYs": struct.pack(">IIB", per_metre, per_metre, 1),
        b"IDAT": zlib.compress(rows.data, 2),
        b"IEND": b"",
    }
    with path.open("wb") as stream:
        stream.write(b"\x89PNG\r\n\x1a\n")
        for kind, data in chunks.items():
            stream.write(struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data)))
