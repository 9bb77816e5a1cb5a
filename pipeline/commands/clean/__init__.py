"""`clean`: remove what we made."""
