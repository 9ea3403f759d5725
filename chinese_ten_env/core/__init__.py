"""Cards, rules, observations, seeds, errors and files: all that comes before playing a game."""
