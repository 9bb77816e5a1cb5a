"""The facts about each AMD GPU architecture that a kernel's registers and occupancy depend on.

The figures are those of LLVM's AMDGPU backend, against whose remarks the tests check them.
"""

from typing import Literal, NamedTuple


class Architecture(NamedTuple):
    most_waves: int
    """The number of waves that a SIMD can hold."""
    vgpr_file: int
    """The number of vector registers that the waves of a SIMD share, for waves of 64 threads."""
    vgpr_block: int
    """A wave of 64 threads gets its vector registers in multiples of this. For 32 threads, both figures double."""
    lds_bytes: int = 64 << 10
    """The local data share (LDS) of a compute unit."""
    lds_block: int = 512
    """A workgroup gets its LDS in multiples of this."""
    agprs: Literal["none", "separate", "shared"] = "none"
    """Where the accumulation registers are: in a file of their own, or after the VGPRs in one file."""
    is_rdna: bool = False
    """Whether SGPRs are plentiful, and two compute units can work as one workgroup processor."""


_GCN = Architecture(10, 256, 4)
_CDNA_2 = Architecture(8, 512, 8, agprs="shared")
_RDNA_1 = Architecture(20, 512, 4, is_rdna=True)
_RDNA_2 = Architecture(16, 512, 8, is_rdna=True)
_RDNA_LARGE = Architecture(16, 768, 12, is_rdna=True)

# Each processor has the number that stands for it in the flags of an ELF header.
_PROCESSORS: dict[Architecture, dict[str, int]] = {
    _GCN: {
        "gfx803": 0x2A,
        "gfx900": 0x2C,
        "gfx902": 0x2D,
        "gfx904": 0x2E,
        "gfx906": 0x2F,
        "gfx909": 0x31,
        "gfx90c": 0x32,
        "gfx9-generic": 0x51,
    },
    _GCN._replace(agprs="separate"): {"gfx908": 0x30},
    _CDNA_2: {"gfx90a": 0x3F, "gfx940": 0x40, "gfx941": 0x4B, "gfx942": 0x4C, "gfx9-4-generic": 0x5F},
    _CDNA_2._replace(lds_bytes=160 << 10, lds_block=1280): {"gfx950": 0x4F},
    _RDNA_1: {"gfx1010": 0x33, "gfx1011": 0x34, "gfx1012": 0x35, "gfx1013": 0x42, "gfx10-1-generic": 0x52},
    _RDNA_2: {
        "gfx1030": 0x36,
        "gfx1031": 0x37,
        "gfx1032": 0x38,
        "gfx1033": 0x39,
        "gfx1034": 0x3E,
        "gfx1035": 0x3D,
        "gfx1036": 0x45,
        "gfx1102": 0x47,
        "gfx1103": 0x44,
        "gfx1150": 0x43,
        "gfx1152": 0x55,
        "gfx1153": 0x58,
        "gfx10-3-generic": 0x53,
        "gfx11-generic": 0x54,
    },
    _RDNA_LARGE: {
        "gfx1100": 0x41,
        "gfx1101": 0x46,
        "gfx1151": 0x4A,
        "gfx1200": 0x48,
        "gfx1201": 0x4E,
        "gfx12-generic": 0x59,
    },
}
_BY_NAME = {name: architecture for architecture, names in _PROCESSORS.items() for name in names}
_BY_NUMBER = {number: name for names in _PROCESSORS.values() for name, number in names.items()}
KNOWN_PROCESSORS = tuple(_BY_NAME)


def processor_of(arch: str) -> str:
    """Return 'gfx90a' for a target with features, such as 'gfx90a:xnack-'."""
    return arch.partition(":")[0]


def architecture_of(arch: str) -> Architecture | None:
    return _BY_NAME.get(processor_of(arch))


def processor_numbered(number: int) -> str:
    return _BY_NUMBER.get(number, f"unknown-{number:#x}")
