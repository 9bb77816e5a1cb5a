"""For tests of which code each side runs."""

import subprocess
import zipfile

from tests.support.program import Repo


def printed(done):
    """What the baseline and the branch printed, where it differs."""
    lines = done.report["outputs"][0]["detail"].splitlines()[3:]
    return tuple("\n".join(line[1:] for line in lines if line.startswith(sign)) for sign in "-+")


def state(repo):
    git_dir = repo.path / repo.git("rev-parse", "--git-dir")
    common = repo.path / repo.git("rev-parse", "--git-common-dir")
    files = [path for path in repo.path.rglob("*") if path.is_file() and ".git" not in path.parts]
    stored = [git_dir / "HEAD", git_dir / "index", common / "config"]
    refs = repo.git("for-each-ref", "refs/heads", "refs/remotes", "refs/stash", "refs/tags")
    return {path: path.read_bytes() for path in (*files, *stored)}, refs


def clone_of(origin, path):
    subprocess.run(["git", "clone", "-q", "-b", "develop", origin.path, path], check=True)
    return Repo(path)


def make_wheel(folder, name, version):
    folder.mkdir(exist_ok=True)
    info = f"{name}-{version}.dist-info"
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{name}.py", f"VERSION = {version!r}")
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/RECORD", "")
