"""Plans what `history` measures along a branch, and draws the conclusions.

The modules here share these words:

- A *series* is a `TaskSeries`: one test at one size, followed from commit to commit.
- The *line* is the list of commits, oldest first. A *place* is an index into it, with 0 for the start.
- A *link* compares a measured commit with the previous measured one.
- A *check* measures a link's suspected change again, in new rounds. A change that it confirms is a *step*.
- An *anchor* compares a commit directly with the first one, so that the errors of the links do not pile up.
- A *drift* compares the last commit directly with the first one, or with a release.
- A *gap* is a range of commits that have not been measured.
- A *run* is usually one invocation of `history`, such as one night's.

Links come first. A link with a suspected change is halved until it spans one commit, and that commit gets a check.
Many small changes make no step, which is why the drift is measured directly. `rules` says when each of these
measurements has enough rounds, and how they share the chance of a false alarm.

`planning` chooses what to measure, `state` interprets the results so far, and `conclusions` makes the `History`.
"""
