"""What a model separates: proofs, witnesses, invariance and diagnosis."""
