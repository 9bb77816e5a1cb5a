"""Which folders belong to which side, to the user, and to nobody."""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path

from platformdirs import user_cache_path

from variants.build.builds import Build, Recipe
from variants.build.file_kinds import is_program, is_runnable
from variants.build.own_code import CHECKOUT, OWN, SHARED, Bounds, check
from variants.build.slots import Slot
from variants.git import worktrees
from variants.git.repository import Repository
from variants.spec import BASELINE
from variants.system.cache import Workdir
from variants.system.files import has_same_bytes
from variants.system.observation import Seen


class Territory:
    def __init__(self, repository: Repository | None, workdir: Workdir, recipe: Recipe) -> None:
        self._repository, self._workdir, self._recipe = repository, workdir, recipe

    @cached_property
    def checkouts(self) -> list[Path]:
        """All of the user's worktrees, since an editable install often points into another one than the current."""
        found = worktrees.all_of(self._repository) if self._repository else []
        return [folder for folder in found if not folder.is_relative_to(self._workdir.root.resolve())]

    def known(self, build: Build) -> list[Path]:
        """Return the folders whose files do not count as `Ingredients` of the build.

        They are the side's own, git's, and the work folder's caches, whose content the cache keys already cover.
        """
        git_dirs = [self._repository.git_dir, self._repository.common_dir] if self._repository else []
        ours = [self._workdir / part for part in Workdir.DISPOSABLE]
        return [build.source, build.folder, *ours, *git_dirs]

    def bounds(self, build: Build, others: Sequence[Build] = ()) -> Bounds:
        owners: dict[Path, str] = dict.fromkeys(self.checkouts, CHECKOUT)
        owners |= {self._workdir / part: SHARED for part in Workdir.DISPOSABLE}
        owners |= {self._workdir / part: "another version" for part in ("trees", "builds")}
        others = [other for other in others if other.slot != build.slot]
        # The side may use what its own build installed outside its folders. Without an owner, such a file would be
        # taken for an installed copy of the source that it was made from. If another side's build wrote the same file,
        # the loop below gives it to that side.
        owners |= dict.fromkeys(map(Path, Slot(self._workdir, build.slot).written()), SHARED) if others else {}
        for other in others:
            owners |= dict.fromkeys(self._folders_of(other), other.name)
            owners |= dict.fromkeys(self._products_outside(other, build), f"the build of {other.name}")
        owners |= dict.fromkeys(self._recipe.shared, SHARED)
        owners |= dict.fromkeys(self._folders_of(build), OWN)
        versions = {other.source: build.source for other in others if not other.tree}
        if build.tree:
            versions |= dict.fromkeys(self.checkouts, build.tree)
        else:
            homes = [checkout / self._recipe.homes[0] for checkout in self.checkouts]
            owners = dict.fromkeys(homes, CHECKOUT) | owners
            versions |= dict.fromkeys(homes, build.source)
        peers = {
            build.source: tuple(str(other.source) for other in others),
            build.folder: tuple(str(other.folder) for other in others),
        }
        return Bounds(
            build.name,
            {os.path.realpath(place): owner for place, owner in owners.items()},
            {os.path.realpath(place): os.path.realpath(own) for place, own in versions.items()},
            {os.path.realpath(own): theirs for own, theirs in peers.items() if theirs},
            tuple(dict.fromkeys(map(os.path.realpath, (build.source, build.folder)))),
            comes_from_checkout=build.revision is None and build.name != BASELINE,
            outside_products=self._workdir / "slots" / "outside-products",
        )

    def left_outside(self, build: Build, written: Iterable[str]) -> tuple[str, ...]:
        """Return the files that a build wrote where another side's build may write too, as in an install prefix."""
        known, cache = tuple(f"{folder}/" for folder in self.known(build)), f"{user_cache_path()}/"
        outside = (path for path in written if not path.startswith(known) and os.path.isfile(path))
        return tuple(sorted(path for path in outside if not path.startswith(cache) or is_runnable(path)))

    def check_build(self, build: Build, others: Sequence[Build], env: Mapping[str, str]) -> list[str]:
        """Check with `own_code.check` that the build read no installed copy in place of its own files.

        This cannot be done during the build, because it compares the files of all sides.
        """
        bounds, ingredients = self.bounds(build, others), Slot(self._workdir, build.slot).ingredients(build)
        if ingredients is None or not bounds.peers:
            return []
        ours = tuple(f"{folder}/" for folder in (*self.checkouts, self._workdir.root))
        used = (path for path, fingerprint in ingredients.files.items() if fingerprint)
        outside = (path for path in used if not path.startswith(ours))
        own = Slot(self._workdir, build.slot).opened(build)
        seen = Seen(read=frozenset({*outside, *own}))
        return check(bounds, seen, {**os.environ, **env}, "in its build", ran_only_tools=True)

    def _products_outside(self, other: Build, build: Build) -> list[Path]:
        """Return the files that the build of `other` wrote outside its folders, and that `build` must not use.

        They are the files that both builds wrote, and the programs that `other` made from code that is not the same for
        `build`. The remaining files are taken for downloads, which any side may use.
        """
        slot = Slot(self._workdir, other.slot)
        theirs = slot.written()
        if not theirs:
            return []
        origins = slot.origins(other)

        @cache
        def is_particular(source: str) -> bool:
            name = os.path.relpath(source, os.path.realpath(other.source))
            is_alike = other.env == build.env and has_same_bytes(source, build.source / name)
            return is_program(source) and not is_alike

        def is_made_from_its_code(program: str) -> bool:
            if origins is None:
                return True
            behind = origins.behind([os.path.realpath(program)])
            return any(map(is_particular, behind - origins.made_from.keys() - {os.path.realpath(program)}))

        programs = (path for path in theirs if not path.startswith(f"{user_cache_path()}/") and is_runnable(path))
        common = theirs & Slot(self._workdir, build.slot).written()
        return list(map(Path, common.union(filter(is_made_from_its_code, programs))))

    def _folders_of(self, build: Build) -> list[Path]:
        return [build.source, build.folder, *filter(None, [build.copy_of]), *Slot(self._workdir, build.slot).folders]
