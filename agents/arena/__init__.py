"""Comparing many agents or training runs, on this machine or on a Ray cluster."""
