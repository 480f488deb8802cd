"""Weisfeiler-Lehman tests, aggregator bounds and isomorphism, in NumPy and Numba."""
