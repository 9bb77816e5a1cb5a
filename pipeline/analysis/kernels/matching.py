"""Pair each kernel of a variant with the same kernel of the baseline."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import product

from pipeline.model.architectures import processor_of
from pipeline.model.kernel_names import without_parameters
from pipeline.model.kernels import Kernel

Pair = tuple[Kernel | None, Kernel | None]
"""The baseline's kernel and the variant's. One of them is None if the kernel is new or gone."""
_MOST_WEIGHED_PAIRS = 40_000

# Each key is tried on the kernels that the earlier ones left without a partner.
_KEYS: tuple[Callable[[Kernel], Hashable], ...] = (
    lambda kernel: (kernel.name, kernel.arch, kernel.file),
    # The file may have another name, as when a library's version is raised.
    lambda kernel: (kernel.name, kernel.arch),
    # A flag may have changed a feature of the target, such as xnack.
    lambda kernel: (kernel.name, processor_of(kernel.arch)),
)


def pairs(baseline: Sequence[Kernel], variant: Sequence[Kernel]) -> list[Pair]:
    matcher = _Matcher(baseline, variant)
    for key in _KEYS:
        matcher.pair_by(key)
    matcher.pair_those_with_new_parameters()
    return matcher.all_pairs()


def identity(kernel: Kernel) -> Hashable:
    """Return a value that is equal for two kernels if the compiler made the same of them."""
    return (kernel.code, kernel.used_vector_registers, kernel.agprs, kernel.scratch_bytes, kernel.lds_bytes)


class _Matcher:
    def __init__(self, baseline: Sequence[Kernel], variant: Sequence[Kernel]) -> None:
        self._baseline, self._variant = baseline, variant
        self._old, self._new = list(baseline), list(variant)
        """The kernels that have no partner yet."""
        self._pairs: list[Pair] = []
        self._neighbours: list[dict[tuple[str, int], set[str]]] = []

    def pair_by(self, key: Callable[[Kernel], Hashable]) -> None:
        old_groups, new_groups = _grouped(self._old, key), _grouped(self._new, key)
        self._old, self._new = [], []
        for name, new in new_groups.items():
            old = old_groups.pop(name, [])
            if len(old) == len(new) == 1:
                self._pairs.append((old[0], new[0]))
            else:
                self._pair_namesakes(old, new)
        self._old += (kernel for old in old_groups.values() for kernel in old)

    def _pair_namesakes(self, old: list[Kernel], new: list[Kernel]) -> None:
        """Pair kernels of one name, such as the static kernels of several source files. Equal ones come first."""
        unchanged, changed = _grouped(old, identity), []
        for kernel in new:
            if equal := unchanged.get(identity(kernel)):
                self._pairs.append((equal.pop(0), kernel))
            else:
                changed.append(kernel)
        old = sorted((kernel for left in unchanged.values() for kernel in left), key=lambda kernel: kernel[3:5])
        old_left, new_left = dict(enumerate(old)), dict(enumerate(changed))
        for before, after in self._likeliest_first(old, changed):
            if before in old_left and after in new_left:
                self._pairs.append((old_left.pop(before), new_left.pop(after)))
        self._old += old_left.values()
        self._new += new_left.values()

    def _likeliest_first(self, old: Sequence[Kernel], new: Sequence[Kernel]) -> Iterable[tuple[int, int]]:
        """Order the possible pairs by how many other kernels their code objects share, and then by place or size."""
        if not 1 < len(old) * len(new) <= _MOST_WEIGHED_PAIRS:
            return zip(range(len(old)), range(len(new)), strict=False)
        self._neighbours = self._neighbours or [_names_by_unit(self._baseline), _names_by_unit(self._variant)]

        def distance(places: tuple[int, int]) -> tuple[float, int]:
            before, after = old[places[0]], new[places[1]]
            first, second = self._neighbours[0][before.file, before.unit], self._neighbours[1][after.file, after.unit]
            apart = places[0] - places[1] if len(old) == len(new) else before.code_bytes - after.code_bytes
            return -len(first & second) / len(first | second), abs(apart)

        return sorted(product(range(len(old)), range(len(new))), key=distance)

    def pair_those_with_new_parameters(self) -> None:
        """Pair a kernel whose parameters changed, and with them its symbol, unless that would be a guess."""

        def key(kernel: Kernel) -> Hashable:
            return without_parameters(kernel.name), processor_of(kernel.arch)

        old_groups, new_groups = _grouped(self._old, key), _grouped(self._new, key)
        clear = {
            name
            for name in old_groups.keys() & new_groups.keys()
            if all(len({kernel.name for kernel in groups[name]}) == 1 for groups in (old_groups, new_groups))
        }
        self.pair_by(lambda kernel: (key(kernel), kernel.file) if key(kernel) in clear else kernel)
        self.pair_by(lambda kernel: key(kernel) if key(kernel) in clear else kernel)

    def all_pairs(self) -> list[Pair]:
        return [*self._pairs, *self._without_a_partner()]

    def _without_a_partner(self) -> Iterator[Pair]:
        """Yield the kernels that are new or gone. One more or one fewer copy of a kernel is neither."""
        if not (self._old or self._new):
            return

        def copy_of(kernel: Kernel) -> Hashable:
            return kernel.name, kernel.arch, identity(kernel)

        partners = {copy_of(new): old for old, new in self._pairs if new}
        yield from ((partners.get(copy_of(kernel)), kernel) for kernel in self._new)
        paired = {copy_of(old) for old, _ in self._pairs if old}
        yield from ((kernel, None) for kernel in self._old if copy_of(kernel) not in paired)


def _grouped(kernels: Iterable[Kernel], key: Callable[[Kernel], Hashable]) -> dict[Hashable, list[Kernel]]:
    groups = defaultdict(list)
    for kernel in kernels:
        groups[key(kernel)].append(kernel)
    return dict(groups)


def _names_by_unit(kernels: Iterable[Kernel]) -> dict[tuple[str, int], set[str]]:
    names = defaultdict(set)
    for kernel in kernels:
        names[kernel.file, kernel.unit].add(kernel.name)
    return names
