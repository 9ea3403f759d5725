"""Advice on a position: what each legal card is worth."""
