"""Whether WL tests and models separate a pair of graphs, and why a model fails."""
