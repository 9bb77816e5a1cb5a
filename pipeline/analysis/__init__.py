"""From stored runs to a report. No I/O."""
