"""Suites that were written for airspeed velocity (asv).

`settings` finds the benchmarks' folder. `suite` turns them into tests, whose commands run `driver` in each side's own
interpreter.
"""
