"""`view`: pages for GPU workloads and traces."""
