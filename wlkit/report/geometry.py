"""The wording of what separates graphs with coordinates."""

from wlkit.records.compare import GeometricLimit

# What a model must read to be as strong as each test.
GEOMETRIC_FIXES = {
    "geo-distance": "edge lengths",
    "geo-all-distances": "a larger cutoff",
    "geo-angle": "angles",
    "geo-dihedral": "dihedral angles",
    "gwl": "equivariant layers of higher order",
    "geo-2-fwl": "states for all pairs of nodes",
    "geo-chiral": "chirality, such as signed dihedral angles or cross products",
}


def format_geometric_limit(limit: GeometricLimit) -> str:
    if not limit.takes_positions:
        return "1-WL fails too, and the model takes no coordinates"
    if not limit.separating_tests:
        return "no geometric test that could be run separates the pair"
    text = f"the pair needs {' or '.join(limit.separating_tests)}, which the model falls short of"
    if limit.takes_edges or limit.separating_tests[0] != "geo-distance":
        return text
    return f"{text} on these edges; it joins the nodes by itself"


def format_geometric_fix(limit: GeometricLimit) -> str | None:
    return ", or ".join(GEOMETRIC_FIXES[name] for name in limit.separating_tests) or None
