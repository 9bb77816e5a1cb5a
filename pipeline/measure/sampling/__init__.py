"""What the launcher runs inside the measured program: Python 3.9 or later, and only the standard library."""
