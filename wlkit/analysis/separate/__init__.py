"""The `separate` command: the smallest pair on which two tests or models disagree."""
