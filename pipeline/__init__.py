"""HOW it is measured and judged."""

VERSION = "0.1.0"
