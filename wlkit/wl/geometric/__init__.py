"""WL tests of graphs with coordinates, and congruence."""
