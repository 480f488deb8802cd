"""The built-in models: a shared layer stack, a registry, and one module per layer family."""
