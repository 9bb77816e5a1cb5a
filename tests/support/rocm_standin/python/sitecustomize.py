"""On PYTHONPATH, this gives a virtual machine the BIOS names without which rocprof-compute 3.3 and earlier crash."""

import pathlib

_read_text = pathlib.Path.read_text


def read_text(path, *args, **settings):
    is_absent = str(path).startswith("/sys/class/dmi/") and not path.exists()
    return "stand-in" if is_absent else _read_text(path, *args, **settings)


pathlib.Path.read_text = read_text
