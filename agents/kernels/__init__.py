"""All compiled code of the agents. Kernels call each other and the engine, and nothing else."""
