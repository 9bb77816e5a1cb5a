"""What the profilers of Python programs share."""
