"""The players, and the specs that name them."""
