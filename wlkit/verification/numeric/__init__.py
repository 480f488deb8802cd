"""Evaluation in float64: weight sampling, rounding noise and the witness search."""
