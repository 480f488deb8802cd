"""Cross-validated training on graph-level targets: folds, batches, backends and saved runs."""
