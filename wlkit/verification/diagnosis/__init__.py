"""The cause of a collapse, as data."""
