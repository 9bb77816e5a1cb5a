"""Find out which of the changed code a test runs, by watching its warm-up. That is the test's *reach*.

`watched` lists what to watch for, `line_log` and `inside_python` log the Python lines that run, and `findings` draws
the conclusion for each changed file.
"""
