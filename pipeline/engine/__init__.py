"""Measures sides on tests, for every command. It starts at `experiment.measure`, and knows no flags."""
