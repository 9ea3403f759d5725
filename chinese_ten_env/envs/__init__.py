"""Adapters from `sim` to other libraries' interfaces."""
