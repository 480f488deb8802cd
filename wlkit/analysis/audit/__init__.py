"""The `audit` command: the best scores that a test or model can reach on a data set."""
