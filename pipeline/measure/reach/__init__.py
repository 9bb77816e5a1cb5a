"""Seeing, in a warm-up, which of the changed code a test runs."""
