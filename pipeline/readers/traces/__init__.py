"""ROCm traces in every format, read into one model."""
