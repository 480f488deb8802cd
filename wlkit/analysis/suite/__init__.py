"""The `suite` command: the verdicts of `compare`, counted over many pairs."""
