"""The catalogue of named graphs, pairs, suites and data sets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import networkx as nx

from graph_zoo import basic, datasets, families, furer, geometric, regular
from graph_zoo.basic import colored, cycles, star
from graph_zoo.bonds import bond_graphs
from graph_zoo.datasets import CSL_SKIPS

_XU = "Xu, Hu, Leskovec and Jegelka 2019, Figure 3"
_CFI = "Cai, Fürer and Immerman 1992"
_JOSHI = "Joshi, Bodnar, Mathis, Cohen and Liò 2023"
_FURER = "Fürer 2001; Zhang, Feng, Du, He and Wang 2023"


@dataclass(frozen=True)
class Pair:
    """A named pair of graphs. `shows` says what it demonstrates, and `source` is its citation."""

    shows: str
    source: str
    weakest: str | None  # the first of 1-wl, 2-fwl, 3-fwl, ... to separate it; None if isomorphic
    build: Callable[[], Sequence[nx.Graph]]
    roots: tuple[tuple[int, ...], tuple[int, ...]] | None = None  # the nodes to compare, if any


@dataclass(frozen=True)
class Suite:
    """A named family of graphs. `build` takes the integers after the name, as in `regular:10,3`."""

    shows: str
    source: str
    build: Callable[..., Sequence[nx.Graph]]
    pairs: str = "all"  # or "consecutive": graphs 0 and 1, 2 and 3, and so on


def _build_petersen_pair() -> tuple[nx.Graph, nx.Graph]:
    """Return two isomorphic constructions of the Petersen graph."""
    return nx.petersen_graph(), nx.convert_node_labels_to_integers(nx.kneser_graph(5, 2))


def _build_clique_cfi_pairs(*sizes: int) -> list[nx.Graph]:
    """Return consecutive CFI pairs over complete graphs with the given node counts."""
    if any(not 2 <= size <= 10 for size in sizes):
        raise ValueError(f"each clique must have 2 to 10 nodes; got {sizes}")
    return [g for size in sizes or (3, 4, 5) for g in regular.cfi(nx.complete_graph(size))]


def _build_csl_graphs(nodes: int = 41, *skips: int) -> list[nx.Graph]:
    """Return one circular skip link graph per skip."""
    if nodes > 10_000:
        raise ValueError(f"nodes must be at most 10,000; got {nodes}")
    return [basic.skip_links(nodes, skip) for skip in skips or CSL_SKIPS]


def _build_path_pairs(*rounds: int) -> list[nx.Graph]:
    """Return consecutive pairs that 1-WL first separates at the given rounds."""
    if max(rounds, default=0) > 100_000:
        raise ValueError(f"rounds must be at most 100,000; got {max(rounds)}")
    return [g for r in rounds or range(1, 11) for g in basic.slow_paths(r)]


def _build_latin_pairs(*orders: int) -> list[nx.Graph]:
    """Return consecutive pairs of Latin square graphs of the given orders."""
    if max(orders, default=0) > 40:
        raise ValueError(f"the order must be at most 40; got {max(orders)}")
    return [g for order in orders or (4, 6) for g in regular.latin_pair(order)]


def _build_chain_pairs(*middle_counts: int) -> list[nx.Graph]:
    """Return consecutive pairs of bent chains with the given numbers of middle nodes."""
    return [g for count in middle_counts or range(2, 11) for g in geometric.build_chain_pair(count)]


def _build_ladder_suite() -> list[nx.Graph]:
    """Return the graphs of `wlkit check`: those in colour 1 only, then those in colours 1 and 2."""
    uncolored = [graph for nodes in range(1, 7) for graph in families.small_graphs(nodes)]
    uncolored += [
        basic.decalin(),
        basic.bicyclopentyl(),
        regular.shrikhande(),
        regular.rook(),
        *_build_clique_cfi_pairs(4),
        *_build_csl_graphs(13, 2, 3),
        *_build_path_pairs(2, 3, 4, 5, 6),
        *basic.cospectral_circulants(),
    ]
    two_colored = [
        colored(graph, [1 + color for color in coloring])
        for nodes in range(1, 6)
        for graph in families.small_graphs(nodes, connected=nodes == 5)
        for coloring in families.colorings(graph)[1:]
    ]
    two_colored += [graph for rounds in range(1, 6) for graph in basic.counting_pair(rounds)]
    return [colored(graph, [1] * len(graph)) for graph in uncolored] + two_colored


GRAPHS: dict[str, Callable[[], nx.Graph]] = {
    "karate": basic.karate,
    "petersen": nx.petersen_graph,
    "shrikhande": regular.shrikhande,
    "rook": regular.rook,
    "decalin": basic.decalin,
    "bicyclopentyl": basic.bicyclopentyl,
}

DATASETS = {"hubs": datasets.hubs, "CSL": datasets.csl}

CLASSICS: dict[str, Pair] = {
    "c6-vs-2c3": Pair(
        "a six-cycle and two triangles: every node has degree 2",
        "folklore",
        "2-fwl",
        lambda: (cycles(6), cycles(3, 3)),
    ),
    "prism-vs-k33": Pair(
        "two connected 3-regular graphs, one with triangles",
        "folklore",
        "2-fwl",
        lambda: (nx.circular_ladder_graph(3), nx.circulant_graph(6, [1, 3])),
    ),
    "shrikhande-vs-rook": Pair(
        "strongly regular with equal parameters (16, 6, 2, 2)",
        "Shrikhande 1959",
        "3-fwl",
        lambda: (regular.shrikhande(), regular.rook()),
    ),
    "decalin-vs-bicyclopentyl": Pair(
        "two molecules: fused six-rings, joined five-rings",
        "Sato 2020",
        "2-fwl",
        lambda: (basic.decalin(), basic.bicyclopentyl()),
    ),
    "c4-vs-k4": Pair(
        "same features, different degree",
        "folklore",
        "1-wl",
        lambda: (cycles(4), nx.complete_graph(4)),
    ),
    "star-vs-path": Pair(
        "same features, same size, different degrees",
        "folklore",
        "1-wl",
        lambda: (nx.star_graph(4), nx.path_graph(5)),
    ),
    "xu-3a": Pair(
        "two equal neighbours or three: mean and max fail",
        _XU,
        "1-wl",
        lambda: (star("A", "A", "A"), star("A", "A", "A", "A")),
        ((0,), (0,)),
    ),
    "xu-3b": Pair(
        "a neighbour once or twice: max fails",
        _XU,
        "1-wl",
        lambda: (star("A", "B", "C"), star("A", "B", "C", "C")),
        ((0,), (0,)),
    ),
    "xu-3c": Pair(
        "every neighbour doubled: a max fails, as does a mean without the centre",
        _XU,
        "1-wl",
        lambda: (star("A", "B", "C"), star("A", "B", "B", "C", "C")),
        ((0,), (0,)),
    ),
    "c4-aabb-vs-abab": Pair(
        "one cycle in two colourings: GIN with epsilon 0 fails",
        "folklore",
        "1-wl",
        lambda: (colored(cycles(4), "AABB"), colored(cycles(4), "ABAB")),
    ),
    "long-paths": Pair(
        "paths of 16 + 16 and 15 + 17 nodes: needs 8 rounds",
        "folklore",
        "1-wl",
        lambda: basic.slow_paths(8),
    ),
    "control": Pair(
        "the Petersen graph, built in two ways: nothing may separate it",
        "Petersen 1898",
        None,
        _build_petersen_pair,
    ),
}

PAIRS: dict[str, Pair] = CLASSICS | {
    "p3-vs-k3": Pair(
        "the smallest connected pair that mean, max and attention miss",
        "folklore",
        "1-wl",
        lambda: (nx.path_graph(3), nx.complete_graph(3)),
    ),
    "c3-vs-2c3": Pair(
        "one triangle or two: only a sum readout counts nodes",
        "folklore",
        "1-wl",
        lambda: (cycles(3), cycles(3, 3)),
    ),
    "c6-links": Pair(
        "two links of one six-cycle, two and three steps long",
        "Srinivasan and Ribeiro 2020",
        "2-fwl",
        lambda: (cycles(6), cycles(6)),
        ((0, 2), (0, 3)),
    ),
    "csl-2-vs-3": Pair(
        "41-cycles with skip links of 2 and of 3",
        "Murphy, Srinivasan, Rao and Ribeiro 2019",
        "2-fwl",
        lambda: _build_csl_graphs(41, 2, 3),
    ),
    "cospectral-circulants": Pair(
        "equal walk counts at every node: random-walk encodings fail",
        "folklore",
        "2-fwl",
        basic.cospectral_circulants,
    ),
    "cfi-k3": Pair(
        "the CFI pair over a triangle", _CFI, "2-fwl", lambda: _build_clique_cfi_pairs(3)
    ),
    "cfi-k4": Pair("the CFI pair over K4", _CFI, "3-fwl", lambda: _build_clique_cfi_pairs(4)),
    "cfi-k5": Pair("the CFI pair over K5", _CFI, "4-fwl", lambda: _build_clique_cfi_pairs(5)),
    "triangular-vs-chang": Pair(
        "strongly regular with equal parameters (28, 12, 6, 4)",
        "Chang 1959",
        "3-fwl",
        lambda: regular.chang_family()[:2],
    ),
    "latin-6": Pair(
        "Latin square graphs of the two groups of order 6",
        "Bose 1963",
        "3-fwl",
        lambda: regular.latin_pair(6),
    ),
    **{
        f"furer-{number}": Pair(
            f"a Fürer pair; of the tests from swl-sv to slfwl, separated by {tests}",
            _FURER,
            "2-fwl",
            partial(furer.furer_pair, base),
        )
        for number, (base, tests) in enumerate(furer.PUBLISHED.items(), 1)
    },
}

# Here, `weakest` is the first of the geometric tests to separate the pair.
GEOMETRIC_PAIRS: dict[str, Pair] = {
    "two-body": Pair(
        "equal edge lengths, different angles",
        _JOSHI,
        "geo-all-distances",
        geometric.build_two_body_pair,
    ),
    "three-body": Pair(
        "equal multisets of lengths and angles at the centre",
        f"{_JOSHI}, after Pozdnyakov et al. 2020",
        "geo-all-distances",
        geometric.build_three_body_pair,
    ),
    "four-body": Pair(
        "equal multisets of tetrahedra at the centre",
        f"after {_JOSHI}, with a scalene triangle",
        "geo-all-distances",
        geometric.build_four_body_pair,
    ),
    "chiral": Pair(
        "mirror images: a node above or below a scalene triangle",
        f"after {_JOSHI}, with a scalene triangle",
        "geo-chiral",
        geometric.build_chiral_pair,
    ),
    "chiral-isosceles": Pair(
        "mirror images that are also rotated copies: nothing may separate them",
        _JOSHI,
        None,
        geometric.build_isosceles_pair,
    ),
    "enantiomers": Pair(
        "mirror images: a centre with four distinct neighbours",
        "van 't Hoff 1874",
        "geo-chiral",
        geometric.build_enantiomers,
    ),
    "torsion-sign": Pair(
        "mirror images: dihedral angles of +90 and -90 degrees",
        "folklore",
        "geo-chiral",
        geometric.build_torsion_pair,
    ),
    **{
        f"chain-{count}": Pair(
            f"a chain whose ends bend to one side or both: gwl needs {count // 2 + 1} rounds",
            _JOSHI,
            "geo-all-distances",
            partial(geometric.build_chain_pair, count),
        )
        for count in (2, 3, 4, 6)
    },
    "rotor-2": Pair(
        "parallel or crossed blades: vector messages cancel",
        f"after {_JOSHI}",
        "geo-all-distances",
        geometric.build_rotor_pair,
    ),
    "homometric-4": Pair(
        "a trapezoid and a kite with equal multisets of distances",
        "Boutin and Kemper 2004",
        "geo-distance",
        geometric.build_homometric_pair,
    ),
    "pozdnyakov-6": Pair(
        "equal distances at every node: no cutoff is large enough",
        "Pozdnyakov and Ceriotti 2022",
        "geo-angle",
        geometric.build_pozdnyakov_pair,
    ),
}

SUITES: dict[str, Suite] = {
    "classics": Suite(
        "the classic graph-level pairs",
        "see each pair",
        lambda: [g for pair in CLASSICS.values() if not pair.roots for g in pair.build()],
        "consecutive",
    ),
    "csl": Suite(
        "circular skip links; csl:NODES,SKIP,SKIP...",
        "Murphy, Srinivasan, Rao and Ribeiro 2019",
        _build_csl_graphs,
    ),
    "cfi": Suite(
        "CFI pairs over cliques; cfi:SIZE,SIZE...", _CFI, _build_clique_cfi_pairs, "consecutive"
    ),
    "furer": Suite(
        "Fürer pairs that distinguish the levels from 1-wl to 3-fwl",
        _FURER,
        furer.furer_ladder,
        "consecutive",
    ),
    "cycles": Suite(
        "every union of cycles; cycles:NODES",
        "folklore",
        lambda nodes=12: families.cycle_unions(nodes),
    ),
    "regular": Suite(
        "random regular graphs; regular:NODES,DEGREE,COUNT",
        "Steger and Wormald 1999",
        lambda nodes=10, degree=3, count=20: families.regular_graphs(nodes, degree, count),
    ),
    "chang": Suite(
        "the four strongly regular (28, 12, 6, 4) graphs", "Chang 1959", regular.chang_family
    ),
    "latin": Suite(
        "Latin square graph pairs; latin:ORDER,ORDER...",
        "Bose 1963",
        _build_latin_pairs,
        "consecutive",
    ),
    "paths": Suite(
        "pairs that need r rounds; paths:R,R...", "folklore", _build_path_pairs, "consecutive"
    ),
    "geometric": Suite(
        "the pairs with coordinates",
        "see each pair",
        lambda: [g for pair in GEOMETRIC_PAIRS.values() for g in pair.build()],
        "consecutive",
    ),
    "chains": Suite(
        "bent chains with K middle nodes; chains:K,K...", _JOSHI, _build_chain_pairs, "consecutive"
    ),
    "ladder": Suite(
        "the graphs that `wlkit check` uses", "see the other suites", _build_ladder_suite
    ),
    "bonds": Suite("edge-labelled graphs that `wlkit check` uses", "folklore", bond_graphs),
    "long-cycles": Suite(
        "pairs of cycles of up to 600 nodes that `wlkit check` uses",
        "folklore",
        lambda: [nx.cycle_graph(n + i) for n in (37, 74, 149, 299, 599) for i in (0, 1)],
        "consecutive",
    ),
    "high-degrees": Suite(
        "pairs of regular graphs of equal size and degree up to 130 that `wlkit check` uses",
        "folklore",
        lambda: [
            nx.circulant_graph(degree + 2, [*range(1, degree // 2), last_offset])
            for degree in (4, 8, 16, 32, 64, 130)
            for last_offset in (degree // 2 + 1, degree // 2)
        ],
        "consecutive",
    ),
    "small": Suite(
        "every graph of a size; small:NODES",
        "Read and Wilson 1998",
        lambda nodes=6: families.small_graphs(nodes),
    ),
    "colored": Suite(
        "every coloured connected graph; colored:NODES,COLORS",
        "Read and Wilson 1998",
        lambda nodes=5, colors=2: families.colored_graphs(nodes, colors),
    ),
}
