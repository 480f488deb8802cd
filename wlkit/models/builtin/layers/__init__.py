"""The layers of the built-in models, with one module per family."""
