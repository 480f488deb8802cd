"""A user's own model: importing, loading and calling it."""
