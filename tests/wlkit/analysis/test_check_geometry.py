"""Symmetry and the geometric hierarchy of models that read coordinates."""

import json

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation
from torch import nn
from torch_geometric.nn import SchNet, global_add_pool
from torch_geometric.utils import scatter

import wlkit
from graph_zoo import GEOMETRIC_PAIRS
from wlkit.testing import assert_baseline, assert_equivariant


class Lengths(nn.Module):
    def __init__(self):
        super().__init__()
        self.filter = nn.Sequential(nn.Linear(1, 8), nn.Tanh(), nn.Linear(8, 8), nn.Tanh())

    def compute_lengths(self, offsets):
        return offsets.square().sum(1, keepdim=True)

    def compute_messages(self, pos, edge_index):
        offsets = pos[edge_index[0]] - pos[edge_index[1]]
        return self.filter(self.compute_lengths(offsets)), offsets

    def forward(self, pos, edge_index, batch):
        messages, _ = self.compute_messages(pos, edge_index)
        return global_add_pool(scatter(messages, edge_index[1], 0, len(pos)).tanh(), batch)


class Manhattan(Lengths):
    def compute_lengths(self, offsets):
        magnitudes = offsets.abs()
        return magnitudes.sum(1, keepdim=True)


class Radii(Lengths):
    def forward(self, pos, edge_index, batch):
        radii = pos.norm(dim=1, keepdim=True)
        return global_add_pool(self.filter(radii), batch)


class Forces(Lengths):
    def forward(self, pos, edge_index, batch):
        pos.requires_grad_(True)
        energy = super().forward(pos, edge_index, batch).sum(1)
        return energy, -torch.autograd.grad(energy.sum(), pos, create_graph=True)[0]


class ScaledForces(Forces):
    def forward(self, pos, edge_index, batch):
        energy, forces = super().forward(pos, edge_index, batch)
        return energy, forces * torch.tensor([1, 1, 1.001])


class MovedPoints(Lengths):
    def forward(self, pos, edge_index, batch):
        messages, offsets = self.compute_messages(pos, edge_index)
        moved = pos.index_add(0, edge_index[1], offsets * messages[:, :1])
        return torch.cat([scatter(messages, edge_index[1], 0, len(pos)), moved], 1)


class Volumes(Lengths):
    def forward(self, pos, edge_index, batch):
        messages, offsets = self.compute_messages(pos, edge_index)
        vectors = scatter(messages[:, :3, None] * offsets[:, None], edge_index[1], 0, len(pos))
        volumes = (torch.linalg.cross(vectors[:, 0], vectors[:, 1]) * vectors[:, 2]).sum(1, True)
        return global_add_pool(self.filter(volumes), batch)


def build_schnet():
    def join_nodes(pos, batch):
        distances = (pos[:, None] - pos).norm(dim=2)
        is_edge = (distances < 4) & (batch[:, None] == batch) & ~torch.eye(len(pos), dtype=bool)
        return is_edge.nonzero().T, distances[is_edge]

    return SchNet(8, 8, 2, 8, cutoff=4.0, interaction_graph=join_nodes)


@pytest.mark.parametrize(
    ("model", "statuses"),
    [
        (Forces, ["invariant", "equivariant", "equivariant"]),
        (MovedPoints, ["equivariant"] * 3),
        (Volumes, ["invariant", "invariant", "broken"]),
    ],
)
def test_vector_outputs_are_equivariant(model, statuses):
    assert [result.status for result in assert_equivariant(model).values()] == statuses


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Manhattan, r"respect rotation\n.* on 2 points.*\n.*\nmagnitudes = offsets.abs"),
        (Radii, r"respect translation\n.* on 1 point.*\n.*\nradii = pos.norm"),
        (ScaledForces, r"respect rotation\n.* on 2 points.*\n.*\nreturn energy, forces \*"),
    ],
)
def test_a_broken_symmetry_names_the_line_and_smallest_cloud(model, message):
    with pytest.raises(AssertionError, match=message):
        assert_equivariant(model)


def test_pyg_schnet_is_at_geo_distance_on_its_own_edges():
    result = wlkit.check(build_schnet, expect="geo-distance", symmetry="e3")
    assert (result.outcome, result.matched_level) == ("passed", "geo-distance")
    assert result.levels["geo-distance"].within
    assert result.radius == pytest.approx(4, rel=0.05)
    assert result.counterexample.proved
    assert result.counterexample.fix == "angles, or a larger cutoff"


def test_builtin_models_separate_what_their_tests_do():
    (category,) = wlkit.suite("geometric", wl="geo-distance,geo-angle,gwl").categories
    for pair, name in zip(category.results, GEOMETRIC_PAIRS, strict=True):
        separated = {model: verdict == "separated" for model, verdict in pair.models.items()}
        assert separated["schnet"] == pair.wl["geo-distance"]
        assert separated["dimenet"] == pair.wl["geo-angle"]
        assert separated["egnn"] == (pair.wl["gwl"] and name not in ("rotor-2", "chain-6"))


def test_rounding_in_a_file_separates_no_copy_or_mirror_image(tmp_path):
    positions = np.random.default_rng(0).normal(size=(5, 3))
    moved = Rotation.from_rotvec([1, 2, 3]).apply(positions)
    for name, points in (("a", positions), ("copy", moved), ("mirror", -moved)):
        np.savetxt(tmp_path / f"{name}.xyz", points, "C %.4f %.4f %.4f", header="5\n", comments="")
    for name in ("copy", "mirror"):
        (pair,) = wlkit.compare(
            tmp_path / "a.xyz", tmp_path / f"{name}.xyz", "schnet", cutoff=9
        ).pairs
        assert pair.models["schnet"].verdict != "separated"


def test_a_baseline_detects_a_lost_symmetry(tmp_path):
    path = tmp_path / "baseline.json"
    assert assert_baseline(Lengths, path, update=True) == ["homometric-4"]
    assert set(json.loads(path.read_text())["symmetry"].values()) == {"invariant"}
    with pytest.raises(AssertionError, match="it no longer respects rotation"):
        assert_baseline(Manhattan, path)


def test_symmetry_needs_a_model_of_coordinates():
    with pytest.raises(wlkit.InputError, match="gin takes no coordinates"):
        wlkit.check("gin", symmetry="se3")
