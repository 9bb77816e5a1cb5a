"""What each kind of project builds and runs.

`project.find_project` works out which project the user means, and loads its `Target`: a recipe for building a side, and
suites of `Test`s. The target comes from a project that we know (`rocprof_compute`, `rocshmem`), from perf-compare.toml
(`config` reads it, `configured` interprets it), or from a command typed after `--` (`bare_command`). `selection` then
picks the tests to run. A test's kind (`kinds`, `asv`) says how its results are read.
"""
