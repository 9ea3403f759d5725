"""Advice on a position, and best responses to a policy."""
