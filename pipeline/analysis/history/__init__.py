"""What happened along a branch. docs/history.md gives the rules."""
