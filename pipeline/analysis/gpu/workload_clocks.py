"""Supplies a GPU model's usual top clocks where the profiler could not read the real ones."""

from collections.abc import Mapping

_USUAL_MHZ: Mapping[str, tuple[int, int]] = {
    # These four are what rocprof-compute read in the recordings that it bundles for its tests. For MI300X they give the
    # 5.3 TB/s and 163.4 TFLOP/s of ROCm's page "AMD Instinct MI300 series microarchitecture".
    "MI100": (1502, 1200),
    "MI200": (1700, 1600),
    "MI300A_A1": (2100, 1300),
    "MI300X_A1": (2100, 1300),
    # This is the MI350X, as rocprof-compute read it in the sample database of ROCm Optiq. The memory clock gives
    # 7.8 TB/s, which is advertised as 8.
    "MI350": (2200, 1900),
}
"""The top clocks of the compute units and of the memory, by rocprof-compute's `gpu_model`."""
CLOCKS = ("max_sclk", "max_mclk")


def usual_clocks(system: Mapping[str, str]) -> dict[str, int]:
    """Returns the model's clocks in MHz, by their names in the system information. An unknown model has none."""
    return dict(zip(CLOCKS, _USUAL_MHZ.get(system.get("gpu_model", "").upper(), ()), strict=False))
