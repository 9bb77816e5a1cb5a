"""A package per command. Its `flags` module imports nothing heavy, because --help must be quick."""
