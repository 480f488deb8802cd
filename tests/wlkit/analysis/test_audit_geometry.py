"""`audit` of graphs with coordinates."""

import numpy as np
import pytest

import wlkit
from tests.wlkit.wl.test_geometric import move_graph
from wlkit.report.api import to_text


def audit_conformers(name, **options):
    """Audit two rotated copies of each graph of a zoo pair, with the graph as the class."""
    rng = np.random.default_rng(0)
    graphs = [move_graph(graph, rng) for graph in wlkit.read_graphs(name) for _ in range(2)]
    return wlkit.audit(graphs, [0, 0, 1, 1], **options)


@pytest.mark.parametrize(
    ("name", "tests", "phrase"),
    [
        ("pozdnyakov-6", {"geo-angle", "geo-2-fwl"}, "angles (geo-angle)"),
        ("chain-2", {"geo-all-distances", "geo-dihedral"}, "a larger cutoff"),
        ("enantiomers", {"geo-chiral"}, "chirality"),
    ],
)
def test_the_remedy_is_the_weakest_sufficient_test(name, tests, phrase):
    result = audit_conformers(name)
    conclusion = result.conclusions["geo-distance"]
    assert (conclusion.limited, conclusion.reached, conclusion.possible) == (True, 0.5, 1)
    assert {remedy.names[0] for remedy in conclusion.remedies if remedy.gain} == tests
    assert phrase in to_text(result)


def test_edge_lengths_can_suffice():
    conclusions = audit_conformers("homometric-4").conclusions
    assert (conclusions["1-wl"].limited, conclusions["geo-distance"].limited) == (True, False)


def test_rotated_copies_are_duplicates():
    result = audit_conformers("chiral-isosceles")
    assert result.conclusions["geo-distance"].possible == 0.5
    assert [conflict.kind for conflict in result.conflicts] == ["duplicates"]


def test_a_model_of_lengths_is_advised_geometry_only():
    conclusion = wlkit.audit(wlkit.read_graphs("two-body"), [0, 1], models="schnet").conclusions[
        "schnet"
    ]
    remedies = {remedy.names for remedy in conclusion.remedies if remedy.gain}
    assert (conclusion.limited, remedies) == (True, {("geo-all-distances",), ("geo-angle",)})


def test_rounding_in_a_file_is_no_evidence_for_a_model(tmp_path):
    rng = np.random.default_rng(0)
    with open(tmp_path / "frames.xyz", "w") as file:
        for graph in wlkit.read_graphs("chiral"):
            points = move_graph(graph, rng).fields["pos"].values
            np.savetxt(file, points, "C %.4f %.4f %.4f", header="5\n", comments="")
    result = wlkit.audit(tmp_path / "frames.xyz", [0, 1], models="schnet", cutoff=20)
    assert result.conclusions["geo-distance"].limited
    assert result.conclusions["schnet"].limited is None
