"""Exact answers for short decks: the game tree, best responses and equilibria."""
