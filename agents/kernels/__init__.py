"""Compiled parts of the players. They may call each other and the engine, and nothing else."""
