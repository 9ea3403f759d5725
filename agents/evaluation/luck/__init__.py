"""The control variate. Its kernels may call each other and the engine, and nothing else."""
