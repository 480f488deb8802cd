"""The CPU backend: each layer runs on the quotient graph, with one row per WL colour."""
