"""1-WL: the colour refinement of nodes."""
