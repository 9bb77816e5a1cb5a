"""Run rounds on a Slurm cluster.

`coordinator` is the executor on the login node. It shares the rounds out among the jobs of an array, which `arrays`
submits and watches, and it retries what they leave undone. In each job, `node` runs an ordinary worker, which writes to
the store on the shared file system. `cluster` wraps Slurm's own commands.
"""
