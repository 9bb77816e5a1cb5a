"""`doctor`: check this machine."""
