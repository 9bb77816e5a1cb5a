"""WHAT is compared: revisions, their worktrees, environments and builds."""
