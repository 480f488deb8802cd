"""Compare two graphs under a WL test, or fingerprint a collection."""

from wlkit.errors import InputError, validate_count
from wlkit.graphs import Graph, GraphLike, Graphs, Items, as_graph, as_graphs, concat_graphs
from wlkit.graphs.positions import require_same_dimension
from wlkit.records.compare import Distinction
from wlkit.wl.geometric.builtin import select_reference_test
from wlkit.wl.hashing import mix64
from wlkit.wl.refinement import Refinement
from wlkit.wl.registry import TestLike, parse_test

FINGERPRINT_VERSION = 1


def distinguish(
    a: GraphLike, b: GraphLike, test: TestLike | None = None, *, device: str = "cpu"
) -> Distinction:
    """Return whether a test separates two graphs, at which round, and with what witness.

    Parameters
    ----------
    a, b : graph
        A `Graph`, a NetworkX graph, a PyG `Data` or an adjacency matrix.
    test : str or Refinement, optional
        A name such as "2-fwl", or a user-defined test. By default "1-wl", or "geo-distance" for
        graphs with coordinates.
    device : str
        Where k-FWL runs: "cpu", "cuda" or "cuda:N".

    Returns
    -------
    Distinction
        Truthy if the test separates the graphs. It has `round` and `witness`.

    Examples
    --------
    >>> import networkx as nx
    >>> distinguish(nx.cycle_graph(4), nx.complete_graph(4)).witness
    '4 nodes of degree 2 against none'
    """
    pair = as_graph_pair(a, b)
    refinement = select_reference_test(pair) if test is None else parse_test(test, device)
    return compute_distinction(refinement, Items(pair))


def hash_graphs(
    graphs: Graphs, test: TestLike = "1-wl", rounds: int | None = None, *, device: str = "cpu"
) -> list[str]:
    """Return a fingerprint for each graph, the same in any collection and on any machine.

    Parameters
    ----------
    graphs : graph or iterable of graphs
        Each a `Graph`, a NetworkX graph, a PyG `Data` or an adjacency matrix.
    test : str or Refinement
        A name such as "1-wl" or "2-fwl".
    rounds : int, optional
        The maximum number of rounds. By default, refine until the colouring is stable.
    device : str
        Where k-FWL runs: "cpu", "cuda" or "cuda:N".

    Returns
    -------
    list of str
        32 hexadecimal digits per graph, equal for graphs that the test does not separate.

    Examples
    --------
    >>> import networkx as nx
    >>> len(set(hash_graphs([nx.path_graph(3), nx.star_graph(2), nx.cycle_graph(3)])))
    2
    """
    validate_count("rounds", rounds)
    refinement = parse_test(test, device)
    if not refinement.portable:
        raise InputError(
            f"{refinement.name} has no fingerprints: its colours depend on the collection"
        )
    digests = refinement.digests(as_graphs(graphs), rounds)
    return mix64(digests.ravel()).astype(">u8").tobytes().hex(" ", 16).split()


def as_graph_pair(a: GraphLike, b: GraphLike) -> Graph:
    """Convert two single graphs to one collection of two."""
    graphs = [as_graph(a), as_graph(b)]
    for name, graph in zip("ab", graphs, strict=True):
        if len(graph) != 1:
            raise InputError(f"{name} must be one graph; it holds {len(graph):,}")
    require_same_dimension(graphs, "ab")
    return concat_graphs(graphs)


def compute_distinction(test: Refinement, pair: Items) -> Distinction:
    """Run `test` on two items, and return the separating round and witness, if any."""
    round_ = test.find_separating_round(pair)
    witness = None if round_ is None else test.describe_witness(pair, round_)
    return Distinction(test.title, round_ is not None, round_, witness, test.rounds_of)
