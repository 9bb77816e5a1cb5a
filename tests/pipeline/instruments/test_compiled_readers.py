"""The readers of perf, gperftools, heaptrack and pprof, and the shortening of names, on made-up input."""

import contextlib
import struct
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.instruments.compiled.names import short_name
from pipeline.instruments.compiled.symbols import Address, Symbol
from pipeline.instruments.gperftools import reader as gperftools
from pipeline.instruments.heaptrack.reader import held_at_the_peak
from pipeline.instruments.perf import reader as perf
from pipeline.instruments.pprof import reader as pprof

pytestmark = pytest.mark.quick
STACKS = st.dictionaries(st.lists(st.integers(1, 0xFFF), min_size=1, max_size=5).map(tuple), st.integers(1, 9))
PATH = "/my project/a (copy)"


@pytest.mark.parametrize(
    ("demangled", "short"),
    [
        ("void geometry::Mesh<float>::sort<true>(int) const [clone .cold]", "geometry::Mesh::sort"),
        ("std::vector<int, std::allocator<int> >::operator[](unsigned long)", "std::vector::operator[]"),
        ("bool operator<<Box<int> >(Box<int> const&, Box<int> const&)", "operator<"),
        ("std::ostream& operator<< <int>(std::ostream&, Box<int> const&)", "operator<<"),
        ("demo::Box<long>::operator<(demo::Box<long> const&) const", "demo::Box::operator<"),
        ("demo::Box<long>::operator bool() const", "demo::Box::operator bool"),
        ("operator new(unsigned long)", "operator new"),
        ("demo::(anonymous namespace)::mix(long)", "demo::mix"),
        ("demo::sort()::{lambda(long, long)#1}::operator()(long, long) const", "demo::sort::{lambda}"),
        ("demo::sort()::'lambda'(long, long)::operator()(long, long) const", "demo::sort::{lambda}"),
        ("std::enable_if<(1 < 2), int>::type* pick<int>(int (*)(int))", "pick"),
        ("inflate.constprop.0", "inflate"),
        ("json::parser::Parser::parse::h0123456789abcdef", "json::parser::Parser::parse"),
        ("json::run::_$u7b$$u7b$closure$u7d$$u7d$::h0123456789abcdef", "json::run::{closure}"),
        ("_$LT$json..Object$u20$as$u20$core..clone..Clone$GT$::clone::h0123456789abcdef", "json::Object::clone"),
        ("<alloc::vec::Vec<u8> as core::clone::Clone>::clone", "alloc::vec::Vec::clone"),
        ("core[1a2b3c4d5e6f7a8b]::ptr::drop_in_place::<u8>", "core::ptr::drop_in_place"),
    ],
)
def test_a_name_is_shortened_to_what_the_source_says(demangled, short):
    assert short_name(demangled) == short


@given(st.lists(st.sampled_from(["operator", "<", ">", "(", ")", " ", "::", "a", "$u7b$", "{", "const", "\0", "1"])))
def test_any_name_gives_a_name_of_limited_length(pieces):
    name = "".join(pieces)
    assert bool(short_name(name)) == bool(name)
    assert len(short_name(name * 50)) <= 200


@given(STACKS)
def test_the_samples_of_perf_come_back_with_their_seconds(stacks):
    text = "".join(
        ("   2000000 \n" + "".join(f"\t  {offset:x} ({PATH})\n" for offset in reversed(stack)) + "\n") * count
        for stack, count in stacks.items()
    )
    expected = {tuple(Address(PATH, offset) for offset in stack): count * 0.002 for stack, count in stacks.items()}
    assert perf.samples_in(text) == pytest.approx(expected)


def test_a_line_that_perf_would_not_print_is_refused():
    with pytest.raises(ValueError, match="is no frame"):
        perf.samples_in("100\n\t12 (/a)\n\t13 (/cut")


def gperftools_file(stacks):
    words = [0, 3, 0, 4000, 0]
    for stack, count in stacks.items():
        *callers, innermost = stack
        words += [count, len(stack), 0x5000 + innermost, *(0x5001 + offset for offset in reversed(callers))]
    maps = f"5000-7000 r-xp 00001000 00:00 77    {PATH}\n8000-9000 rw-p 00000000 00:00 0\n"
    return struct.pack(f"{len(words) + 3}Q", *words, 0, 1, 0), maps.encode()


@given(STACKS)
def test_the_samples_of_gperftools_come_back_as_offsets_in_their_file(stacks):
    expected = {tuple(Address(PATH, 0x1000 + offset) for offset in stack): count for stack, count in stacks.items()}
    assert gperftools.samples_in(b"".join(gperftools_file(stacks))) == expected


@given(STACKS, st.integers(0, 400))
def test_a_file_of_gperftools_that_ends_before_its_maps_gives_no_sample(stacks, length):
    assert not gperftools.samples_in(gperftools_file(stacks)[0][:length])


HEAPTRACK_HEAD = (
    f"v 10400 3\nx {len(PATH):x} {PATH}\nm 1 -\nm 1 x 5000 0 1000\nt 5010 0\nt 5021 1\nt 5022 1\nt 5023 1\n"
)


@given(st.lists(st.tuples(st.integers(1, 6), st.integers(2, 4), st.integers(1, 500))))
def test_the_peak_of_heaptrack_is_that_of_a_plain_replay(events):
    lines, live, peak = [], {}, Counter()
    for pointer, stack, size in events:
        if live.pop(pointer, None):
            lines.append(f"- {pointer:x}\n")
            continue
        live[pointer] = stack, size
        lines.append(f"+ {size:x} {stack:x} {pointer:x}\n")
        now = sum((Counter({stack: size}) for stack, size in live.values()), Counter())
        peak = now if now.total() > peak.total() else peak
    expected = {(Address(PATH, 0x10, False), Address(PATH, 0x1F + stack, False)): size for stack, size in peak.items()}
    assert held_at_the_peak("".join([HEAPTRACK_HEAD, *lines]).encode().splitlines(keepends=True)) == expected


@pytest.mark.parametrize("ending", ["+ 10 2", "+ 10 9 1\n", "t 5030 99\n", "+ zz 2 1\n"])
def test_a_damaged_file_of_heaptrack_is_refused(ending):
    with pytest.raises((ValueError, LookupError)):
        held_at_the_peak((HEAPTRACK_HEAD + ending).encode().splitlines(keepends=True))


PPROF = """PeriodType: cpu nanoseconds
Samples:
samples/count cpu/nanoseconds
          3   30000000: 1 2 
          1   10000000: 2 
Locations
     1: 0x4f5a2b M=1 example.com/m.inner /my project/a.go:7 s=0
             example.com/m.Outer /my project/a.go:12:3 s=0
     2: 0x4b1c0d M=1 testing.(*B).runN /go/src/testing/benchmark.go:193 s=0
Mappings
1: 0x400000/0x4f6000/0x0 /tmp/m.test  [FN]
"""  # noqa: W291


def test_the_samples_of_pprof_have_their_inlined_functions():
    harness = Symbol("b", "testing.(*B).runN", "/go/src/testing/benchmark.go", 193)
    outer, inner = (
        Symbol("b", f"example.com/m.{name}", "/my project/a.go", at) for name, at in (("Outer", 12), ("inner", 7))
    )
    assert pprof.samples_in(PPROF, "b") == {(harness, outer, inner): 0.03, (harness,): 0.01}


@given(st.integers(0, len(PPROF)))
def test_a_cut_off_text_of_pprof_is_refused_or_has_all_its_seconds(length):
    with contextlib.suppress(ValueError, LookupError):
        assert sum(pprof.samples_in(PPROF[:length], "b").values()) == pytest.approx(0.04)
