"""The one implementation of the rules: Numba kernels on a small NumPy state.

Nothing here is public, and nothing here checks bounds: callers check their input first.
"""
