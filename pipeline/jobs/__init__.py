"""The work of each command, up to the report."""
