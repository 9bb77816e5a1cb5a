"""Reads ROCm traces of every format into one model."""
