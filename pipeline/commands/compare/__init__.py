"""`compare`: judge runs that exist already."""
