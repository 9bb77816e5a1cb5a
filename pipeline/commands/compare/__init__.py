"""The `compare` command, which judges runs that exist already."""
