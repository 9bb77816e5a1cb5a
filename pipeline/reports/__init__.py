"""Reports, put together from stored runs alone."""
