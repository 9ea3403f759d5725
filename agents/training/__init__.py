"""Self-play with MaskablePPO. Needs the `train` extra."""
