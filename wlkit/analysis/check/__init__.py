"""A model's soundness, its input usage and its position in the WL hierarchy."""
