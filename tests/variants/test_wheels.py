"""A pin without a wheel for our Python is not compiled in silence."""

import sys

import pytest

from tests.support.sides import make_wheel
from variants.build import wheels
from variants.build.uv import Uv
from variants.system.cache import Workdir


@pytest.fixture
def uv(tmp_path):
    return Uv(Workdir(tmp_path / "work"))


def pins_with_wheels_for(minor, folder):
    for name in ("alpha", "beta", "gamma"):
        make_wheel(folder, name, "1")
    for name in ("alpha", "gamma"):
        (folder / f"{name}-1-py3-none-any.whl").rename(folder / f"{name}-1-cp3{minor}-none-any.whl")
        (folder / f"{name}-1.tar.gz").touch()
    return f"--no-index\n--find-links {folder}\nalpha==1\n    # from somewhere\nbeta==1\ngamma==1"


def test_all_pins_without_a_wheel_are_named(uv, tmp_path):
    pins = pins_with_wheels_for(6, tmp_path / "wheels")
    assert sorted(wheels.without_wheels(pins, uv.python, uv, tmp_path)) == ["alpha 1", "gamma 1"]
    assert wheels.python_with_wheels(pins, uv, tmp_path) == uv.python


def test_an_installed_python_that_has_the_wheels_is_preferred(uv, tmp_path):
    others = {minor: path for minor, path in wheels.installed(uv, tmp_path).items() if minor != sys.version_info.minor}
    if not others:
        pytest.skip("only one Python is installed")
    minor, python = min(others.items())
    assert wheels.python_with_wheels(pins_with_wheels_for(minor, tmp_path / "wheels"), uv, tmp_path) == python
