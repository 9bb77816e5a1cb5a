"""The time of each GPU kernel of any test.

`tracing` makes the test that runs the same command under rocprofv3. Its runs get verdicts as any bare run does, which
is why rocprofv3 is no instrument. For the kernels that changed most, `counters` runs it under rocprof-compute.

The flags of both tools were checked against their sources of August 2025, but never run on an AMD GPU.
"""
