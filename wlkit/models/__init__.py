"""Built-in and users' models, and how each is named, built and called."""
