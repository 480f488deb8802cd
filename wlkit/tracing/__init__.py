"""Interception of torch operations, and their locations in the user's code."""
