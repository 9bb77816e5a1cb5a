"""Frozen types that flow between the stages."""
