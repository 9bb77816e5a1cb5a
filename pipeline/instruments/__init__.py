"""Instruments: the tools, such as profilers, that explain a verdict.

`protocol.py` says what an instrument must do, and `table.py` lists them. Each has a folder that holds all that is known
about its tool. This file imports nothing, because some of those modules run inside the measured program.
"""
