"""The public names are documented, and accept a user-defined WL test."""

import inspect
import re
from itertools import combinations

import networkx as nx
import numpy as np
import pytest

import wlkit

EXPORTS = {name: getattr(wlkit, name) for name in wlkit.__all__}
FUNCTIONS = {name: value for name, value in EXPORTS.items() if inspect.isfunction(value)}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_function_documents_all_parameters_and_an_example(name):
    text = inspect.getdoc(FUNCTIONS[name])
    described = {n for line in re.findall(r"^(\w[\w, ]*) : ", text, re.M) for n in line.split(", ")}
    parameters = inspect.signature(FUNCTIONS[name]).parameters
    assert set(parameters) <= described
    assert all(p.annotation is not p.empty and p.kind != p.VAR_KEYWORD for p in parameters.values())
    assert ">>> " in text


@pytest.mark.parametrize("name", EXPORTS)
def test_every_export_has_a_written_docstring(name):
    assert not EXPORTS[name].__doc__.startswith(f"{name}(")


@pytest.mark.parametrize("function", [wlkit.audit, wlkit.cross_validate])
def test_an_unused_option_is_an_error(function):
    with pytest.raises(TypeError, match="weights"):
        function("hubs", weights="given")


def test_a_message_names_the_argument_or_the_flag(cli, tmp_path):
    (path := tmp_path / "a.txt").write_text("0 1 5\n1 2 7\n")
    with pytest.raises(wlkit.InputError, match=r"edge_attr='label' .* edge_labels=False"):
        wlkit.read_graphs(path)
    assert re.search("--edge-attr label .* --no-edge-labels", cli("hash", path, status=2).stderr)


class Degrees(wlkit.NodeRefinement):
    """A test that compares degree sequences, which is weaker than 1-WL."""

    def colors(self, graphs, rounds):
        return np.diff(graphs.indptr) * (rounds != 0)


class Components(wlkit.Refinement):
    """A test that is incomparable with 1-WL, and whose digests are not integers."""

    def digests(self, graphs, rounds):
        return [nx.number_connected_components(graph.to_networkx()) / 10 for graph in graphs]


@pytest.mark.parametrize(
    ("test", "invariant"),
    [
        (Degrees(), lambda graph: tuple(sorted(d for _, d in graph.degree))),
        (Components(), nx.number_connected_components),
    ],
)
def test_a_user_defined_test_gives_the_same_result_in_every_command(test, invariant):
    graphs = [*wlkit.read_graphs("small:6")[40:70], *wlkit.read_graphs("c6-vs-2c3")]
    values = [invariant(graph.to_networkx()) for graph in graphs]
    pairs = list(combinations(range(len(graphs)), 2))
    expected = [values[a] != values[b] for a, b in pairs]
    assert [bool(wlkit.distinguish(graphs[a], graphs[b], test)) for a, b in pairs] == expected
    compared = (wlkit.compare(graphs[a], graphs[b], None, wl=test).pairs[0] for a, b in pairs)
    assert [bool(pair.wl[test.name]) for pair in compared] == expected
    assert wlkit.suite(graphs, None, wl=[test]).wl[test.name].distinguished == sum(expected)
    audit = wlkit.audit(graphs, range(len(graphs)), wl=test)
    assert audit.limit[test.name] == len(set(values)) / len(graphs)
    with pytest.raises(wlkit.InputError, match="no fingerprints"):
        wlkit.hash_graphs(graphs, test)
