"""`init`: look at a project, and write a configuration for it."""
