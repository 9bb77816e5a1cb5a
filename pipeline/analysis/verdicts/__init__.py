"""From runs to values, intervals and verdicts."""
