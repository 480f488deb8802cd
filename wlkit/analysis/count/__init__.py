"""The `count` command: which subgraph patterns each test and model can count."""
