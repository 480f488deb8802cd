"""Data sets, learning tasks, splits, and the encoding of labels as features."""
