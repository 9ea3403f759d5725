"""Measuring strength on duplicate deals."""
