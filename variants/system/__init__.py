"""Errors, files, text, processes and the work folder."""
