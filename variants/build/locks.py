"""The versions that a Python project's lock file holds."""

from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

from variants.build.uv import Uv
from variants.system.errors import BuildError, UsageError
from variants.system.text import read_toml

NAMES = ("uv.lock", "pylock.toml", "poetry.lock", "pdm.lock")
_LIMIT_MB = 64


def find_lock(project: Path, top: Path) -> Path | None:
    places = [project / name for name in NAMES]
    if workspace := workspace_of(project, top):
        places.insert(0, workspace / "uv.lock")
    return next((place for place in places if place.is_file()), None)


def workspace_of(project: Path, top: Path) -> Path | None:
    """The root of the uv workspace that the project is a member of, if that lies at or below `top`."""
    for folder in (folder for folder in project.parents if folder.is_relative_to(top)):
        patterns = uv_settings(folder).get("workspace", {})
        is_member, is_excluded = (
            any(project in folder.glob(pattern) for pattern in patterns.get(key, ()) if pattern.strip("./"))
            for key in ("members", "exclude")
        )
        if is_member and not is_excluded:
            return folder
    return None


def uv_settings(project: Path) -> dict[str, Any]:
    """Return the project's [tool.uv] table, or {} if the file cannot be read. uv explains such an error better."""
    try:
        return dict(read_toml(project / "pyproject.toml", "a pyproject.toml", _LIMIT_MB).get("tool", {}).get("uv", {}))
    except UsageError:
        return {}


def locked_versions(lock: Path, project: Path, uv: Uv, scratch: Path) -> list[str]:
    """Return the versions in a lock file, as the lines of a constraints file."""
    if lock.name == "uv.lock":
        options = ("--frozen", "--no-hashes", "--no-header", "--no-annotate", "--quiet")
        exported = scratch / "exported.txt"
        arguments = ("export", *options, "--python", uv.python, "--output-file", exported)
        export = partial(uv.run, *arguments, cwd=project, log=scratch / "log.txt", what="Reading uv.lock")
        try:
            # Export everything: constraints install nothing, and `packages` may name a package from a group.
            export("--all-groups", "--all-extras")
        except BuildError:
            # Groups and extras may be declared to conflict.
            export("--no-default-groups")
        return [line for line in exported.read_text().splitlines() if not is_local(line) and line[:2] != "--"]
    try:
        document = read_toml(lock, "a lock file", _LIMIT_MB)
        packages = document.get("package") or document.get("packages", [])
        counts = Counter(package["name"] for package in packages)
        return [line for package in packages if (line := _constraint(package, counts[package["name"]] > 1))]
    except (UsageError, KeyError, TypeError, AttributeError) as error:
        raise BuildError(f"Cannot read the versions in {lock.name}: {error} Make the lock file again.") from None


def _constraint(package: dict[str, Any], has_other_versions: bool) -> str:
    """Return the constraint for one package of a Poetry, PDM or pylock file, or an empty string if it has none."""
    source, vcs = package.get("source", {}), package.get("vcs", {})
    url = source.get("url") if source.get("type") == "git" else vcs.get("url") or package.get("git")
    commit = source.get("resolved_reference") or vcs.get("commit-id") or package.get("revision")
    is_path = source.get("type") in ("directory", "file") or {"directory", "path"} & package.keys()
    marker = package.get("marker") or package.get("markers")
    marker = marker.get("main") if isinstance(marker, dict) else marker
    if is_path or (has_other_versions and not marker) or not (url or "version" in package):
        return ""
    line = f"{package['name']} @ git+{url}@{commit}" if url else f"{package['name']}=={package['version']}"
    return f"{line} ; {marker}" if has_other_versions else line


def is_local(line: str) -> bool:
    """Whether a line that uv wrote names a folder or file in place of a version."""
    requirement = line.partition(" ; ")[0].strip()
    if not requirement or requirement.startswith(("--", "#")):
        return False
    return "file://" in requirement or not ("==" in requirement or "://" in requirement)
