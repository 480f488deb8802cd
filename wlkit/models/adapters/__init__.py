"""How built-in, user-defined and saved models are called for a verdict."""
