"""Tests of `spectrum` and `wlkit.spectral`: measured responses against closed forms."""

from random import Random

import networkx as nx
import numpy as np
import pytest
import torch
from torch_geometric.nn import GCNConv

import wlkit
from tests.reference import permute_graph
from wlkit import spectral
from wlkit.models.builtin.registry import REGISTRY

DISCONNECTED_GRAPH = nx.disjoint_union_all([nx.star_graph(4), nx.cycle_graph(5), nx.empty_graph(2)])


@pytest.mark.parametrize(
    "graph", [nx.Graph(nx.karate_club_graph().edges), nx.petersen_graph(), DISCONNECTED_GRAPH]
)
def test_profile_round_trips_through_its_spatial_support(graph):
    eigenvalues = nx.normalized_laplacian_spectrum(graph, weight=None)
    profile = spectral.band_pass(1.0)
    support = spectral.to_spatial(graph, profile)
    np.testing.assert_allclose(
        spectral.frequency_response(graph, support), profile(eigenvalues), atol=1e-12
    )
    laplacian = nx.normalized_laplacian_matrix(graph, weight=None).toarray()
    np.testing.assert_allclose(spectral.to_spatial(graph, eigenvalues), laplacian, atol=1e-12)


@pytest.mark.parametrize("graph", [nx.petersen_graph(), nx.random_regular_graph(4, 15, seed=0)])
def test_layers_match_their_closed_forms_on_regular_graphs(graph):
    result = wlkit.spectrum(
        graph, [name for name, architecture in REGISTRY.items() if architecture.frequency_response]
    )
    for response in result.models.values():
        np.testing.assert_allclose(response.responses, response.closed_forms, atol=1e-9)
    p, values = graph.degree[0], result.eigenvalues
    np.testing.assert_allclose(
        result.models["gcn"].responses, [1 - values * p / (p + 1)], atol=1e-9
    )
    np.testing.assert_allclose(
        result.models["gin-0"].responses, [p * (1 / p + 1 - values)], atol=1e-9
    )
    np.testing.assert_allclose(
        result.models["cheb"].responses[2], 2 * (values - 1) ** 2 - 1, atol=1e-9
    )
    np.testing.assert_allclose(
        result.models["cayley"].responses[2], -2 * values / (values**2 + 1), atol=1e-9
    )


def test_responses_are_permutation_invariant():
    models = ["gcn", "gat", "cheb", "spectral-cnn", "ggnn", "ppgn", "sage-max", "dcnn"]
    first, second = (
        wlkit.spectrum(g, models).models
        for g in (DISCONNECTED_GRAPH, permute_graph(DISCONNECTED_GRAPH, Random(0)))
    )
    for name in models:
        np.testing.assert_allclose(first[name].responses, second[name].responses, atol=1e-6)


def test_every_model_has_a_response(cli):
    result = cli("spectrum", "--models", ",".join(REGISTRY), "--json")
    assert all(len(model["responses"][0]) == 34 for model in result["models"].values())
    gcn, gat = result["models"]["gcn"], result["models"]["gat"]
    assert gcn["bands"] == gat["bands"] == ["low-pass"]
    assert max(gat["spread"][0]) > 0.01
    assert gcn["energy"] == sorted(gcn["energy"], reverse=True)


def test_linearized_user_layer_matches_the_builtin_one():
    responses = wlkit.spectrum(
        models={"gcn": "gcn", "user": lambda in_channels: GCNConv(in_channels, 8)}
    ).models
    user_defined, builtin = (responses[name].responses[0] for name in ("user", "gcn"))
    np.testing.assert_allclose(user_defined / user_defined[0], builtin / builtin[0], atol=1e-6)


@pytest.mark.parametrize(
    ("center", "band"), [(0, "low-pass"), (0.9, "band-pass"), (1.7, "high-pass")]
)
def test_spectral_conv_has_its_designed_response(center, band):
    layer = wlkit.SpectralConv(1, 1, spectral.band_pass(center))
    layer.linear.weight.data.fill_(1)
    result = wlkit.spectrum(models={"user": layer})
    np.testing.assert_allclose(
        result.models["user"].responses[0],
        spectral.band_pass(center)(result.eigenvalues),
        atol=1e-6,
    )
    assert result.models["user"].bands == (band,)
    layer(torch.ones(2, 1), torch.tensor([[0, 1], [1, 0]])).sum().backward()
    assert layer.linear.weight.grad is not None


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (nx.DiGraph([(0, 1)]), "directed"),
        (nx.path_graph(10_000), "limit"),
        (nx.Graph(), "one node"),
    ],
)
def test_directed_oversized_and_empty_graphs_are_rejected(graph, message):
    with pytest.raises(wlkit.WLKitError, match=message):
        wlkit.spectrum(graph)


@pytest.mark.parametrize("graph", [nx.empty_graph(3), nx.Graph([(0, 0), (0, 1), (1, 1)])])
def test_closed_forms_are_omitted_for_edgeless_and_looped_graphs(graph):
    assert wlkit.spectrum(graph, "gcn").models["gcn"].closed_forms is None


def test_model_with_a_soundness_fault_gets_a_note():
    class Noisy(torch.nn.Module):
        def forward(self, x, edge_index):
            return x * torch.rand_like(x)

    result = wlkit.spectrum(nx.path_graph(4), {"noisy": Noisy, "gcn": "gcn"})
    (note,) = result.to_dict()["notes"]
    assert result.notes == (note,)
    assert note.startswith("noisy is ")
    assert note.endswith("so its response is that of one sample")
