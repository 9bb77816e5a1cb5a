"""Reads the files that other programs wrote into the types of the model."""
