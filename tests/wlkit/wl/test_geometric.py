"""The geometric tests and congruence, against known rounds and an exact reference."""

import json
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import wlkit
from graph_zoo import GEOMETRIC_PAIRS
from graph_zoo.geometric import build_cloud
from wlkit.graphs import Graph, Items, concat_graphs
from wlkit.graphs.positions import build_radius_graph, get_positions, replace_positions
from wlkit.wl.geometric.builtin import GEOMETRIC_TESTS
from wlkit.wl.geometric.congruence import find_congruence
from wlkit.wl.registry import is_refinement_of

KNOWN_PAIRS = json.loads(Path(__file__).with_name("geometric_pairs.json").read_text())


def move_graph(graph, rng, dtype=np.float32, shift=10):
    """Return a rotated, shifted, permuted and rounded copy."""
    positions = Rotation.random(rng=rng).apply(get_positions(graph)) + shift * rng.normal(size=3)
    return replace_positions(graph, positions.astype(dtype)).permute_nodes(rng)[0]


def compute_rounds(a, b):
    return {name: wlkit.distinguish(a, b, name).round for name in GEOMETRIC_TESTS}


@pytest.mark.parametrize("known", KNOWN_PAIRS, ids=lambda known: known["name"])
def test_known_rounds_hold_after_rigid_motions(known):
    a, b = wlkit.read_graphs(known["name"])
    assert [get_positions(graph).tolist() for graph in (a, b)] == known["pos"]
    rng = np.random.default_rng(0)
    for pair in ((a, b), (move_graph(a, rng), move_graph(b, rng))):
        assert compute_rounds(*pair) == known["round"]
        assert find_congruence(Items(concat_graphs(pair))).kind == known["congruent"]
    separating = (name for name in GEOMETRIC_TESTS if known["round"][name] is not None)
    assert GEOMETRIC_PAIRS[known["name"]].weakest == next(separating, None)


@settings(max_examples=25, deadline=None)
@given(
    points=st.lists(st.tuples(*[st.integers(-2, 2)] * 3), min_size=1, max_size=7),
    jitter=st.sampled_from([0, 1e-6, 1e-5, 0.3]),
    scale=st.sampled_from([1e-10, 1, 1e4]),
    dtype=st.sampled_from([np.float32, np.float64]),
    seed=st.integers(0, 1000),
)
def test_no_test_separates_a_moved_copy(points, jitter, scale, dtype, seed):
    rng = np.random.default_rng(seed)
    positions = scale * (points + jitter * rng.normal(size=(len(points), 3)))
    edges = np.argwhere(np.triu(rng.random((len(points),) * 2) < 0.5, 1))
    graph = wlkit.as_graph(build_cloud(positions, edges.tolist()))
    copy = move_graph(graph, rng, dtype, 10 * scale)
    assert set(compute_rounds(graph, copy).values()) == {None}
    assert find_congruence(Items(concat_graphs([graph, copy]))).kind == "rotation"


def compute_reference_colors(graph, name, rounds):
    """Run a test by its definition, on integer coordinates, with nested tuples as colours."""
    x = get_positions(graph).astype(int)
    n, d = len(x), np.square(x[:, None] - x).sum(2).tolist()
    arcs = list(map(tuple, graph.arcs.tolist()))
    if name in ("geo-distance", "geo-all-distances"):
        arcs = arcs if name == "geo-distance" else list(permutations(range(n), 2))
        c = [0] * n
        for _ in range(rounds):
            c = [
                hash((c[i], *sorted((c[j], d[i][j]) for j, t in arcs if t == i))) for i in range(n)
            ]
        return sorted(c)
    if name in ("geo-2-fwl", "geo-chiral"):
        x = n * x - x.sum(0)
        signs = np.sign(np.cross(x[:, None], x) @ x.T) * (name == "geo-chiral") + 1
        c = {(i, j): hash((i == j, d[i][j])) for i, j in np.ndindex(n, n)}
        for _ in range(rounds):
            c = {
                (i, j): hash(
                    (c[i, j], *sorted((c[i, k], c[k, j], signs[i, j, k]) for k in range(n)))
                )
                for i, j in c
            }
        return sorted(c.values())
    c = {(j, i): d[j][i] for j, i in arcs}

    def compute_arc_color(j, i):
        previous = [k for k, t in arcs if t == j and k != i]
        angles = sorted((c[k, j], d[k][i]) for k in previous)
        dihedrals = sorted(
            (c[h, k], c[k, j], d[k][i], d[h][j], d[h][i])
            for h, k in arcs
            if k in previous and h not in (i, j) and name == "geo-dihedral"
        )
        return hash((c[j, i], tuple(angles), tuple(dihedrals)))

    for _ in range(rounds):
        c = {arc: compute_arc_color(*arc) for arc in arcs}
    return sorted(sorted(c[j, t] for j, t in arcs if t == i) for i in range(n))


@pytest.fixture(scope="module")
def lattice_walks():
    """Return walks of four steps on the cubic lattice, many of which are congruent."""
    steps = np.concatenate([np.eye(3), -np.eye(3)])[
        np.random.default_rng(0).integers(6, size=(80, 5))
    ]
    return wlkit.as_graphs(
        [build_cloud(s.cumsum(0), [(0, 1), (1, 2), (2, 3), (3, 4)]) for s in steps]
    )


def list_first_indices(values):
    return [values.index(value) for value in values]


@pytest.mark.parametrize("name", [name for name in GEOMETRIC_TESTS if name != "gwl"])
@pytest.mark.parametrize("rounds", [0, 1, 2, 4])
def test_partitions_equal_the_reference(lattice_walks, name, rounds):
    expected = [compute_reference_colors(graph, name, rounds) for graph in lattice_walks]
    actual = GEOMETRIC_TESTS[name].digests(lattice_walks, rounds).tolist()
    assert list_first_indices(actual) == list_first_indices(expected)


def test_the_partial_order_holds(lattice_walks):
    keys = {name: test.digests(lattice_walks[:30], None) for name, test in GEOMETRIC_TESTS.items()}
    ordered = [(a, b) for a, b in permutations(keys, 2) if is_refinement_of(a, b)]
    assert len(ordered) == 9
    for stronger, weaker in ordered:
        assert len(set(zip(keys[stronger], keys[weaker], strict=True))) == len(set(keys[stronger]))


@pytest.mark.parametrize("middle_count", [5, 21])
def test_a_chain_needs_half_its_length_in_rounds(middle_count):
    chains = wlkit.read_graphs(f"chains:{middle_count}")
    assert wlkit.distinguish(*chains, "gwl").round == middle_count // 2 + 1


def test_many_similar_conformers_stay_distinct():
    rng = np.random.default_rng(0)
    positions = np.arange(6)[:, None] + 100 + 0.01 * rng.normal(size=(5000, 6, 3))
    edges = np.array([(i, i + 1) for i in range(30_000) if i % 6 < 5])
    graphs = replace_positions(
        Graph.from_edges([6] * 5000, edges), positions.reshape(-1, 3).astype("f4")
    )
    assert len(set(GEOMETRIC_TESTS["geo-2-fwl"].digests(graphs, None))) == 5000


def test_roots_are_compared_by_geometry():
    a, _ = wlkit.read_graphs("chiral")
    (pair,) = wlkit.compare(a, a, "none", roots=(1, 2)).pairs
    separating = {name for name, distinction in pair.wl.items() if distinction}
    assert separating == set(GEOMETRIC_TESTS) - {"geo-distance"}
    assert pair.congruence == "no"


def test_a_cutoff_that_equals_a_distance_survives_rounding():
    grid = wlkit.as_graph(build_cloud(list(np.ndindex(3, 3, 3)), []))
    assert build_radius_graph(move_graph(grid, np.random.default_rng(0)), 1).num_edges == 54


def test_tests_need_coordinates_and_give_no_fingerprints():
    with pytest.raises(wlkit.InputError, match="geo-angle needs coordinates"):
        wlkit.compare("c4-vs-k4", models="none", wl="geo-angle")
    with pytest.raises(wlkit.InputError, match="no fingerprints"):
        wlkit.hash_graphs(wlkit.read_graphs("two-body"), "gwl")


@pytest.mark.parametrize("name", GEOMETRIC_TESTS)
def test_large_clouds_match_their_copies_only(name):
    rng = np.random.default_rng(0)
    positions = 2 * rng.normal(size=(70, 3))
    graph = wlkit.as_graph(build_cloud(positions, []), cutoff=1.5)
    bent = replace_positions(graph, positions + 0.01 * np.eye(70, 3))
    variants = [graph, bent, replace_positions(graph, -positions)]
    graphs = concat_graphs([move_graph(variant, rng) for variant in variants * 2])
    classes = list_first_indices(GEOMETRIC_TESTS[name].digests(graphs, None).tolist())
    assert classes == 2 * [0, 1, 2 if name == "geo-chiral" else 0]


def test_separate_searches_the_pairs_with_coordinates():
    result = wlkit.separate("gwl", "geo-dihedral")
    assert (result.name, result.smallest) == ("chain-3", False)
