"""Coordinates from XYZ, .npz and PyG, and the errors for invalid ones."""

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation
from torch_geometric.data import Data

import wlkit

POSITIONS = np.array([[0, 0, 0], [1.09, 0, 0], [-0.4, 1.3, 0], [-0.5, -0.6, 1.5]])


def format_frame(positions, comment="", symbols=("C", "h", "9", "Cl")):
    rows = (
        f"{s} {x:.4f}\t{y:.4f} {z:.4f}" for s, (x, y, z) in zip(symbols, positions, strict=True)
    )
    return "\r\n".join(["4", comment, *rows, ""])


def test_xyz_frames_are_congruent_up_to_their_decimals(tmp_path, cli):
    moved = Rotation.from_rotvec([1, 2, 3]).apply(POSITIONS) + 7
    path = tmp_path / "frames.xyz"
    frames = format_frame(POSITIONS, "energy=-1.5") + format_frame(moved) + format_frame(-moved)
    path.write_bytes(frames.encode("utf-8-sig"))
    graphs = wlkit.read_graphs(path, cutoff=1.7)
    assert (graphs[0].node_labels.tolist(), graphs.num_edges) == ([6, 1, 9, 17], 9)
    for selection, congruence, separating in (
        ("0,1", "rotation", []),
        ("0,2", "mirror", ["geo-chiral"]),
    ):
        (pair,) = cli(
            "compare", f"{path}@{selection}", "--cutoff", "1.7", "--models", "none", "--json"
        )["pairs"]
        assert pair["congruence"] == congruence
        assert [name for name, test in pair["wl"].items() if test["distinguishes"]] == separating


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2\n\nC 0 0 0\n", "line 1: the file ends before its 2 atoms"),
        ("1\n\nC 0 0\n", "line 3: expected an element and three finite coordinates"),
        ("1\n\nC 0 nan 0\n", "line 3: expected an element and three finite coordinates"),
        ("1\n\nQq 0 0 0\n", "line 3: unknown element 'Qq'"),
        ("1\n\nC 0 0 0\nH 1 0 0\n", "line 4: expected an atom count"),
        ("1\nProperties=species:S:1:forces:R:3:pos:R:3\nC 0 0 0 1 1 1\n", "line 2: Properties"),
    ],
)
def test_invalid_xyz_names_the_line(tmp_path, text, message):
    (tmp_path / "bad.xyz").write_text(text)
    with pytest.raises(wlkit.InputError, match=message):
        wlkit.read_graphs(tmp_path / "bad.xyz")


def test_an_npz_needs_no_edges(tmp_path):
    np.savez(tmp_path / "cloud.npz", pos=POSITIONS, z=[6, 1, 9, 17])
    graph = wlkit.read_graphs(tmp_path / "cloud.npz", cutoff=1.4)
    assert (graph.node_labels.tolist(), graph.num_edges) == ([6, 1, 9, 17], 2)


@pytest.mark.parametrize(
    ("positions", "message"),
    [
        (torch.tensor([[0, 0, 0], [1, torch.nan, 0]]), "must be finite; pos of node 1"),
        (torch.ones(2, 2), "3-dimensional coordinates .* has 2-dimensional"),
        (torch.ones(3, 3), "pos has 3 rows for 2 nodes"),
        (None, "3-dimensional coordinates .* has no coordinates"),
    ],
)
def test_invalid_coordinates_are_rejected(positions, message):
    graphs = Data(pos=torch.eye(2, 3)), Data(pos=positions, num_nodes=2)
    with pytest.raises(wlkit.InputError, match=message):
        wlkit.compare(*graphs, "none")
    with pytest.raises(wlkit.InputError, match=message):
        wlkit.suite(graphs, "none")


def test_json_keeps_coordinates(tmp_path):
    wlkit.write_graphs(wlkit.read_graphs("chiral"), tmp_path / "pair.json")
    assert wlkit.compare(tmp_path / "pair.json", models="none").pairs[0].congruence == "mirror"
