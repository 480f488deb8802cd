"""Exact structural encodings of nodes and of node pairs, as inputs to tests and models."""
