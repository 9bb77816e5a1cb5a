"""Running rounds on a Slurm cluster."""
