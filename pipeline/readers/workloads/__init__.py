"""What rocprof-compute writes: analysis databases and workload folders."""
