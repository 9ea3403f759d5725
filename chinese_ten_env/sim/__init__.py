"""Playing games: one, or thousands by the row, with any agents in the seats."""
