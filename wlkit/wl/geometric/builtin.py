"""The geometric tests, and which of them run by default."""

from wlkit.graphs import Graph
from wlkit.graphs.positions import has_positions
from wlkit.wl.color.one_wl import ONE_WL
from wlkit.wl.geometric.balls import BallTest
from wlkit.wl.geometric.base import GeometricTest
from wlkit.wl.geometric.folklore import FolkloreTest
from wlkit.wl.geometric.local import DistanceTest, PathTest
from wlkit.wl.refinement import Refinement

MAX_DEFAULT_NODES = 64  # larger graphs get only the tests whose cost is linear in their size

# The tests on all pairs of nodes ignore the edges, so they refine none of those that read edges.
GEOMETRIC_TESTS: dict[str, GeometricTest] = {
    test.name: test
    for test in (
        DistanceTest("geo-distance", ("1-wl",), "edge lengths"),
        DistanceTest("geo-all-distances", (), "distances between all nodes", is_complete=True),
        PathTest("geo-angle", ("geo-distance",), "edge lengths or angles"),
        PathTest("geo-dihedral", ("geo-angle",), "lengths, angles or dihedrals", max_arcs=3),
        BallTest("gwl", ("geo-dihedral",), "shapes of neighbourhoods"),
        FolkloreTest("geo-2-fwl", ("geo-all-distances",), "triangles between all nodes"),
        FolkloreTest("geo-chiral", ("geo-2-fwl",), "shapes or their handedness", is_chiral=True),
    )
}


def select_reference_test(graphs: Graph) -> Refinement:
    """Return the test that bounds plain message passing on `graphs`."""
    return GEOMETRIC_TESTS["geo-distance"] if has_positions(graphs) else ONE_WL


def list_default_tests(*collections: Graph) -> list[str]:
    """Return the names of the tests to run on `collections` if the user names none."""
    if not collections or not all(map(has_positions, collections)):
        return ["1-wl"]
    is_small = all(graphs.sizes.max(initial=0) <= MAX_DEFAULT_NODES for graphs in collections)
    return ["1-wl", *(GEOMETRIC_TESTS if is_small else ["geo-distance", "geo-angle"])]
