"""Writes results as text files: plain text, Markdown, CSV, JSON and JUnit XML."""
