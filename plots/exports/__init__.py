"""Text for people and for programs."""
