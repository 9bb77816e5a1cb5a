"""Builds and Python environments."""
