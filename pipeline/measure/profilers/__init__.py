"""Runs under Scalene and py-spy. `launcher.py` and the two `inside_` modules run in the target's interpreter."""
