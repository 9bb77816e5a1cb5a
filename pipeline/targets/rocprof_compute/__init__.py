"""AMD's rocprof-compute, recognised from its tree."""
