"""Turns stored runs into verdicts and reports. Nothing in this package does I/O."""
