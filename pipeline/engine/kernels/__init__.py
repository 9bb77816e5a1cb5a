"""Take stock of each side's GPU kernels, for the store. Nothing is run.

`builds` finds the files that a side's build made, `inventories` reads them, and `details` adds what only the binaries
themselves can tell about the kernels that changed.
"""
