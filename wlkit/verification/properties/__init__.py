"""Properties of one model: invariance, state, input usage and receptive field."""
