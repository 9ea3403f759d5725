"""Cards, rules, observations and seeds: what is true of the game without playing it."""
