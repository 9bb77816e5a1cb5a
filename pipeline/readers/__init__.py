"""Files that other programs wrote, as model types."""
