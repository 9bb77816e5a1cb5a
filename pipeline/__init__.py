"""The commands of perf-compare, and all that measures, stores and judges runs. See docs/architecture.md."""

VERSION = "0.1.0"
