"""rocSHMEM, through its own build scripts and test driver."""
