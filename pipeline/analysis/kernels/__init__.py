"""Compare the GPU kernels of two builds.

`matching` pairs each kernel with the baseline's, `occupancy` works out how many of its waves fit on a SIMD, and
`comparison` gives each pair its status.
"""
