"""Implement `wlkit.spectrum`: measure a layer's frequency response by running the layer."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from wlkit import spectral
from wlkit.analysis.model_building import load_model_under_test
from wlkit.docstrings import with_shared_docs
from wlkit.errors import InputError, ModelError
from wlkit.graphs import Graph, GraphLike, Items, ReadOptions
from wlkit.graphs.domain import DomainLike
from wlkit.graphs.fields import Field
from wlkit.io import is_source_name, load_source
from wlkit.models.adapters.base import HIDDEN_CHANNELS
from wlkit.models.builtin.registry import get_architecture
from wlkit.models.builtin.stack import Architecture, StackOptions
from wlkit.models.inputs import GraphTensors, reset_self_loops
from wlkit.models.isolation import isolate_global_state
from wlkit.models.settings import ModelSettings, Weights
from wlkit.models.spec import Example, Models, parse_models
from wlkit.models.under_test import ModelUnderTest
from wlkit.records.spectrum import FrequencyResponse, Spectrum
from wlkit.runtime.kernels import Array
from wlkit.verification.analyzer import SeparationAnalyzer
from wlkit.wl.color.coloring import refine

DEFAULT_MODELS = ("gcn", "gin", "gat", "cheb")
SAMPLE_COUNT = 32  # weight samples of an attention layer
_FEATURE_WIDTH = 8
_MAX_DIRECTIONS = 4
_MIN_ENERGY_LAYERS = 16
_MAX_CHUNK_ELEMENTS = 2**22


@with_shared_docs
def spectrum(
    graph: GraphLike = "karate",
    models: Models = DEFAULT_MODELS,
    *,
    layers: int = _MIN_ENERGY_LAYERS,
    example: Example = None,
    domain: DomainLike = None,
    weights: Weights = None,
    seed: int = 0,
    device: str = "cpu",
    node_attr: str | None = None,
    edge_attr: str | None = None,
    directed: bool | None = None,
    node_labels: bool = True,
    edge_labels: bool = True,
    format: str | None = None,
    smiles: str | None = None,
    molecule_features: str | None = None,
    nodes: str | os.PathLike[str] | None = None,
    graph_column: str | None = None,
    cutoff: float | None = None,
) -> Spectrum:
    """Measure each model's frequency response on a graph, and its Dirichlet energy by depth.

    Parameters
    ----------
    graph : graph, path or str
        One undirected graph, a file, or a zoo name.
    layers : int
        Compute the energy to at least this depth.
    {shared}

    Returns
    -------
    Spectrum
        The `eigenvalues`, and under `models` each one's `responses` and `bands`.

    Examples
    --------
    >>> spectrum(models="gcn").models["gcn"].bands
    ('low-pass',)
    """
    settings = ModelSettings(layers, seed=seed, device=device, weights=weights)
    read_options = ReadOptions.from_arguments(locals())
    specs = parse_models(models, example, domain)
    settings.validate_checkpoint_use(specs)
    name = str(graph) if is_source_name(graph) else "graph"
    graph = load_source(graph, read_options).graphs
    eigenvalues, basis = spectral.decompose(graph)
    responses, faults, input_notes = {}, {}, list(graph.notes)
    if not (has_closed_forms := graph.num_edges and not graph.num_loops):
        input_notes.append(
            "the closed forms need a graph with edges and no loops, so none is shown"
        )
    for spec in specs:
        spec.domain.validate_graphs(graph)
        model = load_model_under_test(spec, graph, replace(settings, layers=1))
        if model.adapter.schema.takes_links:
            raise InputError(f"{spec.name} scores links, so it has no frequency response")
        architecture = get_architecture(spec.source) if spec.kind == "builtin" else None
        with isolate_global_state(settings.seed, torch.float64), torch.no_grad():
            method, samples = _measure_responses(model, architecture, graph, eigenvalues, basis)
        if method == "linearisation":
            faults[spec.name] = SeparationAnalyzer.from_graphs(model, graph).soundness.faults
        if not np.isfinite(samples).all():
            raise ModelError(f"{spec.name} returned NaN or infinity, so it has no response")
        samples = spectral.average_within_eigenspaces(eigenvalues, samples)
        mean, degree = samples.mean(axis=0), len(graph.sources) / graph.num_nodes
        responses[spec.name] = FrequencyResponse(
            method,
            mean,
            tuple(spectral.classify_band(eigenvalues, response) for response in mean),
            np.stack(architecture.frequency_response(eigenvalues, degree))
            if architecture and architecture.frequency_response and has_closed_forms
            else None,
            samples.std(axis=0) if len(samples) > 1 else None,
            _compute_dirichlet_energy(eigenvalues, mean, max(settings.layers, _MIN_ENERGY_LAYERS)),
        )
    return Spectrum(
        settings={
            "models": list(responses),
            "seed": settings.seed,
            "weights": settings.weights,
            **read_options.overrides,
        },
        input_notes=tuple(input_notes),
        faults=faults,
        graph=name,
        eigenvalues=eigenvalues,
        models=responses,
    )


def _measure_responses(
    model: ModelUnderTest,
    architecture: Architecture | None,
    graph: Graph,
    eigenvalues: Array,
    basis: Array,
) -> tuple[str, Array]:
    """Return the method, and responses of shape [sample_count, support_count, eigenvalue_count].

    A built-in linear layer is measured directly, an attention layer through its attention weights,
    and any other model through its Jacobian. `basis` holds the eigenvectors as columns.
    """
    graph = model.adapter.encode_graphs(graph)
    input_graph = reset_self_loops(graph) if architecture and architecture.self_loops else graph
    inputs = GraphTensors.from_graphs(input_graph, torch.float64, model.device)
    eigenvectors = torch.as_tensor(basis).to(model.device, torch.float64)
    if architecture and architecture.layer and architecture.frequency_response:
        layer = architecture.layer(1, StackOptions(1, 1, 1, smooth=True)).to(model.device)
        return "layer", _measure_linear_layer(layer, inputs, eigenvectors)[None]
    # Nodes of equal WL colour get equal random features, so the result is permutation invariant.
    colors = torch.as_tensor(refine(graph).colors, device=model.device)

    def sample_features(width: int) -> Tensor:
        return torch.randn(int(colors.max()) + 1, width).to(model.device)[colors]

    options = StackOptions(_FEATURE_WIDTH, HIDDEN_CHANNELS, 1, smooth=True)
    if architecture and architecture.layer and hasattr(architecture.layer(1, options), "attention"):
        layers: list[Any] = [
            architecture.layer(_FEATURE_WIDTH, options).to(model.device)
            for _ in range(SAMPLE_COUNT)
        ]
        weights = torch.cat(
            [layer.attention(sample_features(_FEATURE_WIDTH), inputs) for layer in layers], 1
        )
        chunks = torch.arange(len(weights)).split(max(1, _MAX_CHUNK_ELEMENTS // len(eigenvectors)))
        chunk_responses = (
            weights[chunk].T @ eigenvectors[inputs.edge_index[:, chunk]].prod(0) for chunk in chunks
        )
        return "attention", sum(chunk_responses, eigenvectors.new_zeros(())).cpu().numpy()[:, None]
    if "x" not in graph.fields or not inputs.x.is_floating_point():
        raise InputError(f"{model.name} needs real-valued node inputs to be linearised")
    all_nodes = np.arange(graph.num_nodes)[:, None]

    def run_model(x: Tensor) -> Tensor:
        fields = {**graph.fields, "x": Field("node", x.cpu().numpy().reshape(inputs.x.shape))}
        items = Items(replace(graph, fields=fields), all_nodes)
        return model.compute_grouped_outputs(items)[-1].rows.to(x)

    step = float(torch.finfo(model.precision).eps ** (1 / 3))
    return "linearisation", _measure_linearization(
        run_model, sample_features(inputs.x[0].numel()), eigenvectors, step, eigenvalues
    )[None]


def _measure_linear_layer(layer: Any, inputs: GraphTensors, eigenvectors: Tensor) -> Array:
    """Return a one-channel linear layer's responses, shape [support_count, eigenvalue_count].

    Each weight scales one support, so each is set to 1 in turn while the others are 0.
    """
    submodules = [getattr(layer, name) for name in ("conv", "linear") if hasattr(layer, name)]
    parameters = [p for submodule in submodules for p in submodule.parameters()]
    entries = [entry for p in parameters if p.ndim == 2 for entry in p.view(-1)]
    signals = eigenvectors.T[:, :, None].split(
        max(1, _MAX_CHUNK_ELEMENTS // (inputs.edge_index.shape[1] + 8 * len(eigenvectors)))
    )
    responses = []
    for entry in entries or [torch.empty(())]:
        for matrix in (p for p in parameters if p.ndim == 2):
            matrix.zero_()
        entry.fill_(1)
        bias = layer.propagate(torch.zeros_like(signals[0][0]), inputs)
        responses.append(
            torch.cat([((layer.propagate(u, inputs) - bias) * u).sum((1, 2)) for u in signals])
        )
    return torch.stack(responses).cpu().numpy()


def _measure_linearization(
    run_model: Callable[[Tensor], Tensor],
    x: Tensor,
    eigenvectors: Tensor,
    step: float,
    eigenvalues: Array,
) -> Array:
    """Return the Jacobian's dominant responses at `x`, shape [profile_count, eigenvalue_count].

    The Jacobian is estimated by central differences of size `step`. Each of the one to three
    profiles is scaled as if its weight matrix had norm 1.
    """
    directions = torch.eye(x.shape[1]).to(x)[:_MAX_DIRECTIONS]
    total = eigenvectors.new_zeros(())
    # Perturb one node at a time, not along the eigenvectors: where the arguments of a max are
    # equal, its slope depends on the direction.
    for node, unit in enumerate(torch.eye(len(x)).to(x)):
        perturbations = step * unit[:, None] * directions[:, None]
        slopes = torch.cat(
            [run_model(x + delta) - run_model(x - delta) for delta in perturbations], 1
        )
        affected = slopes.any(1)
        total = total + eigenvectors[node, :, None] * (eigenvectors[affected].T @ slopes[affected])
    gains = total.double().cpu().numpy() / (2 * step)
    if not np.isfinite(gains).all():
        return np.full((1, len(gains)), np.nan)
    gains = spectral.average_within_eigenspaces(eigenvalues, gains.reshape(len(gains), -1).T)
    left_vectors, singular_values, profiles = np.linalg.svd(gains, full_matrices=False)
    profile_count = int(np.clip((singular_values > 0.05 * singular_values[0]).sum(), 1, 3))
    scales = [
        singular_value * np.linalg.norm(left_vector.reshape(len(directions), -1), 2)
        for singular_value, left_vector in zip(
            singular_values[:profile_count], left_vectors.T, strict=False
        )
    ]
    main_profiles = profiles[:profile_count] * np.array(scales)[:, None]
    # The sign depends on the weights, so fix it by making the first large gain positive.
    first_large = (
        np.abs(main_profiles) >= np.abs(main_profiles).max(axis=1, keepdims=True) / np.e
    ).argmax(axis=1)
    return np.asarray(
        main_profiles * np.sign(main_profiles[np.arange(profile_count), first_large])[:, None]
    )


def _compute_dirichlet_energy(eigenvalues: Array, responses: Array, layer_count: int) -> Array:
    """Return the normalised Dirichlet energy of white noise after 0 to `layer_count` layers.

    Each layer applies the filter `responses` with independent random weights.
    """
    gain = (responses**2).sum(axis=0)
    power = (gain / max(gain.max(), 1e-300)) ** np.arange(layer_count + 1)[:, None]
    return np.asarray(power @ eigenvalues / np.maximum(power.sum(axis=1), 1e-300))
