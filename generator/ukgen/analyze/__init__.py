"""Static throughput estimates for kernels' inner loops."""
