"""Turn a kernel's symbol into the name that its author wrote."""

import re
import sys
from functools import lru_cache

if sys.version_info >= (3, 11):
    from pycxxfilt import demangle as _demangle
else:
    from cxxfilt import InvalidName
    from cxxfilt import demangle as _demangle_or_refuse

    def _demangle(symbol: str) -> str | None:
        try:
            return str(_demangle_or_refuse(symbol))
        except InvalidName:
            return None


_LONGEST_DEMANGLED = 20_000
# The compiler and the linker add these to keep local symbols apart. They hold a hash of the path, or a counter.
_SUFFIXES = re.compile(r"(\.(intern|static|anon|llvm|__uniq|lto_priv)\.\w+|\.\d+|\.kd)+$")

# The numbers identify the source file on its disk, and the region's line. Both differ between two checkouts.
_OPENMP_REGION = re.compile(r"__omp_offloading_[0-9a-f]+_[0-9a-f]+_(?!__omp_)(.+)_l\d+(?:_\d+)?")


def without_suffixes(symbol: str) -> str:
    return _SUFFIXES.sub("", symbol) or symbol if "." in symbol else symbol


@lru_cache(maxsize=1 << 15)
def demangled(symbol: str) -> str:
    """Return 'void reduce<float>(float*)' for '_Z6reduceIfEvPT_.intern.5f3a'. A name that is not mangled stays."""
    symbol = without_suffixes(symbol)
    if region := _OPENMP_REGION.fullmatch(symbol):
        return f"omp target in {demangled(region[1])}"
    if not (symbol.startswith("_Z") and symbol.isascii() and symbol.isprintable()) or len(symbol) > _LONGEST_DEMANGLED:
        return symbol
    try:
        return _demangle(symbol) or symbol
    except ValueError:
        return symbol
