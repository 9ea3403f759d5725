"""Going through a recorded game: in the terminal, as a GIF, or as a page."""
