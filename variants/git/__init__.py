"""Revisions, snapshots, worktrees and submodules, without changing the user's checkout."""
