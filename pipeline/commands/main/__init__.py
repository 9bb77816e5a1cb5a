"""The main command: compare the branch with its baseline."""
