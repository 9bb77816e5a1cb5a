"""Draws the PNG pictures."""
