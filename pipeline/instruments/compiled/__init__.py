"""What the instruments for compiled code share.

Each of them records call stacks as addresses. `symbols.py` turns an address into functions and source lines, `names.py`
shortens the functions' names, and `stacks.py` reduces each stack to the lines of the project. `recording.py` has what
the two CPU profilers have in common, and `preloading.py` builds the small libraries that start a preloaded profiler.
"""
