"""Field arithmetic against Python's exact numbers, and finite-field evaluation against floats."""

import math
from fractions import Fraction

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch_geometric import nn as geo
from torch_geometric.utils import degree, scatter, softmax, to_dense_adj, to_dense_batch

import wlkit
from tests import user_models
from wlkit.analysis.model_building import load_model_under_test
from wlkit.graphs import Items, concat_graphs
from wlkit.models.builtin.registry import REGISTRY
from wlkit.models.settings import ModelSettings
from wlkit.models.spec import ModelSpec
from wlkit.verification.finite_field import FiniteFieldMode, field, residues
from wlkit.verification.numeric.noise import embed_with_noise
from wlkit.verification.numeric.weight_sampling import sample_weights
from wlkit.verification.proof import compute_bound_keys, compute_finite_field_keys
from wlkit.wl.hashing import find_representatives

P = field.PRIME
BOUNDED = [name for name, architecture in REGISTRY.items() if architecture.bounded_by_1wl]
BOUNDED.remove("recgnn")  # it computes an SVD of its weights
BOUNDED.remove("cayley")  # its eigenvectors are rounded
field_elements = st.integers(0, P - 1) | st.sampled_from([0, 1, P - 1])


def to_montgomery(values):
    """Return `values` times 2**64 modulo the prime, as the field stores them."""
    return torch.tensor(np.array(np.array(values, object) * 2**64 % P, np.int64))


def test_modulus_is_prime():
    assert all(pow(base, P - 1, P) == 1 for base in range(2, 60))


@given(st.lists(st.tuples(field_elements, field_elements), min_size=1))
def test_arithmetic_matches_python_integers(pairs):
    a, b = np.array(pairs, object).T
    assert torch.equal(residues.add(to_montgomery(a), to_montgomery(b)), to_montgomery(a + b))
    assert torch.equal(residues.multiply(to_montgomery(a), to_montgomery(b)), to_montgomery(a * b))
    assert torch.equal(residues.negate(to_montgomery(a)), to_montgomery(-a))
    inverses = [int(to_montgomery(pow(x, -1, P))) if x else None for x in a]
    assert [x if x >= 0 else None for x in residues.invert(to_montgomery(a)).tolist()] == inverses


@pytest.mark.parametrize("inner_size", [0, 1, 11, 12, 13, 200])
def test_long_products_do_not_overflow(inner_size):
    rng = np.random.default_rng(inner_size)
    a, b = (
        P - 1 - rng.integers(9, size=shape).astype(object)
        for shape in [(3, inner_size), (inner_size, 5)]
    )
    # The largest residues come closest to overflow.
    actual = residues.matmul(*(torch.tensor(x.astype(np.int64))[None] for x in (a, b)))[0]
    assert actual.tolist() == (a @ b * pow(2**64, -1, P) % P).tolist()


def test_deduplicated_matmul_matches_row_by_row_products():
    rng = np.random.default_rng(0)
    rows = torch.tensor(rng.integers(P, size=(40, 3)))
    rows[0, 1] = field.UNDEFINED
    rows[1] = rows[2] + torch.tensor([3, -1, 0])  # a different row with the same hash key
    left = rows[rng.integers(40, size=1000)]
    right = torch.tensor(rng.integers(P, size=(1, 3, 5)))
    row_by_row = torch.cat([residues.matmul(row[None, None], right) for row in left], 1)
    assert torch.equal(residues.matmul(left[None], right), row_by_row)


@given(st.fractions(-50, 50, max_denominator=1000))
def test_float_lifts_to_its_fraction(fraction):
    expected = fraction.numerator * pow(fraction.denominator, -1, P)
    assert residues.lift_scalar(float(fraction)) == to_montgomery(expected)


@pytest.mark.parametrize("value", [2, 3, 6, Fraction(1, 12), 131])
def test_lifted_square_root_squares_to_its_radicand(value):
    root = torch.tensor(residues.lift_scalar(math.sqrt(value)))
    assert residues.multiply(root, root) == residues.lift_scalar(float(value))


INDEX = torch.tensor([2, 0, 2, 1])
POLYNOMIALS = {
    "linear": lambda x: F.linear(x, x[:2], x[0, :2]),
    "einsum": lambda x: torch.einsum("ab,cb,cd->ad", x, x, x),
    "moments": lambda x: x.var(0) + x.mean(1)[:3],
    "cumsum": lambda x: x.cumsum(0) * x.cumprod(1),
    "scatter mean": lambda x: scatter(x, INDEX, 0, 5, "mean"),
    "scatter product": lambda x: scatter(x, INDEX, 0, 4, "mul"),
    "index_put": lambda x: x.index_put((INDEX,), x, accumulate=True),
    "in place through a view": lambda x: (y := x.clone(), y.T[1].mul_(x[:, 0]))[0],
    "convolution": lambda x: F.conv1d(x.T[None], x[:2, :, None].expand(2, 3, 2), padding=1),
    "power": lambda x: x**3 + x**-1 - x / (x + 1),
    "casts": lambda x: x.float().half().to(x) @ x.T.contiguous(),
    "padding": lambda x: F.pad(x, (1, 2), value=3).roll(1, 0).tril(),
    "sparse": lambda x: torch.eye(4).flip(0).to_sparse() @ x,
}


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize("function", POLYNOMIALS.values(), ids=POLYNOMIALS)
def test_arithmetic_on_weights_matches_torch(function, mode):
    values = torch.tensor([[1.0, 2, 3], [4, 1, 2], [3, 3, 1], [2, 5, 4]], dtype=torch.float64)
    module = nn.ParameterList([values])
    field_mode = FiniteFieldMode(module, 0)
    field_mode.resample_weight(module[0]).residue.copy_(residues.lift_tensor(values)[0])
    with mode(), field_mode:
        actual = field_mode.unwrap_output(function(module[0]))
    torch.set_default_dtype(torch.float64)
    try:
        expected = function(values)
    finally:
        torch.set_default_dtype(torch.float32)
    assert torch.equal(actual, residues.lift_tensor(expected, 1e-13)[0])


def aggregate_dense(x, edge_index, batch):
    padded, mask = to_dense_batch(x, batch)
    return (to_dense_adj(edge_index, batch) @ padded)[mask]


def make_scatter_aggregator(reduce):
    return lambda x, edges, _: scatter(x[edges[0]], edges[1], 0, len(x), reduce)


def aggregate_with_attention(x, edges, _):
    weights = softmax((x[edges[0]] * x[edges[1]]).sum(1), edges[1], num_nodes=len(x))
    return scatter(x[edges[0]] * weights[:, None], edges[1], 0, len(x))


def aggregate_normalized(x, edges, _):
    scale = (degree(edges[1], len(x)) + 1).rsqrt()[:, None]
    return scale * scatter((x * scale)[edges[0]], edges[1], 0, len(x))


AGGREGATORS = [
    *map(make_scatter_aggregator, ["sum", "mean", "max", "min", "mul"]),
    aggregate_dense,
    aggregate_with_attention,
    aggregate_normalized,
    lambda x, edges, _: scatter((x[edges[0]] - x[edges[1]]).abs(), edges[1], 0, len(x)),
    lambda x, _, batch: geo.global_mean_pool(x, batch)[batch],
]
ACTIVATIONS = [
    nn.Identity(),
    *(torch.relu, torch.tanh, torch.square, torch.sin, F.gelu, F.leaky_relu, F.normalize),
    lambda x: x.softmax(1),
    lambda x: F.layer_norm(x, x.shape[1:]),
    lambda x: torch.where(x > 0.1, x, x * x),
    lambda x: x.float().clamp(-1, 1),
    lambda x: torch.maximum(x, x.flip(1)),
]
POOLS = [geo.global_add_pool, geo.global_mean_pool, geo.global_max_pool]


class Composed(nn.Module):
    def __init__(self, in_channels, layers, pool):
        super().__init__()
        self.layers, self.pool, self.encoder = layers, pool, nn.Linear(in_channels, 6)
        self.linears = nn.ModuleList(
            nn.Linear(6 * (1 + has_root_term), 6) for _, _, has_root_term in layers
        )

    def forward(self, x, edge_index, batch):
        x = self.encoder(x)
        for linear, (aggregate, activation, has_root_term) in zip(
            self.linears, self.layers, strict=True
        ):
            messages = aggregate(x, edge_index, batch)
            x = activation(linear(torch.cat([x, messages], 1) if has_root_term else messages))
        return self.pool(x, batch)


@pytest.fixture(scope="module")
def graphs():
    names = ["colored:4", "c6-vs-2c3", "c4-vs-k4", "star-vs-path", "paths:2"]
    return concat_graphs([wlkit.read_graphs(name) for name in names])


@settings(max_examples=80)
@given(
    layers=st.lists(
        st.tuples(st.sampled_from(AGGREGATORS), st.sampled_from(ACTIVATIONS), st.booleans()),
        min_size=1,
        max_size=3,
    ),
    pool=st.sampled_from(POOLS),
)
def test_float_evaluation_never_separates_a_proved_pair(graphs, layers, pool):
    spec = ModelSpec.parse(lambda in_channels: Composed(in_channels, layers, pool))
    model = load_model_under_test(spec, graphs, ModelSettings())
    items = model.encode_items(Items(graphs))
    representatives = find_representatives(compute_finite_field_keys(model, items).keys)
    assert len(set(representatives)) < len(representatives)
    for sample_index in range(3):
        with sample_weights(model, sample_index, items):
            embedding = embed_with_noise(model, items)
        noise = np.maximum(embedding.noise, embedding.noise[representatives])
        assert (np.abs(embedding.values - embedding.values[representatives]) < 100 * noise).all()


@pytest.mark.parametrize("readout", ["sum", "mean", "max"])
@pytest.mark.parametrize("name", BOUNDED)
def test_finite_field_keys_agree_with_each_expressivity_bound(graphs, name, readout):
    model = load_model_under_test(
        ModelSpec.parse(name), graphs, ModelSettings(layers=2, readout=readout)
    )
    items = model.encode_items(Items(graphs))
    keys = compute_finite_field_keys(model, items).keys
    bound_representatives = find_representatives(compute_bound_keys(model, items))
    assert np.array_equal(keys, keys[bound_representatives])
    if model.adapter.bound.is_tight:
        assert np.array_equal(find_representatives(keys), bound_representatives)


class WeightExporter(user_models.Wrapped):
    """Exports its weights to Python or NumPy, which finite-field evaluation cannot trace."""

    def __init__(self, in_channels, export):
        super().__init__(in_channels)
        self.scale, self.export = nn.Parameter(torch.zeros(in_channels)), export

    def change(self, x):
        return x * torch.tensor(self.export(self.scale))


@pytest.mark.parametrize(
    "export",
    [
        lambda weight: weight.tolist(),
        lambda weight: weight.detach().numpy(),
        lambda weight: weight.data.tolist(),
        lambda weight: [value.item() for value in weight],
    ],
)
def test_exported_weights_prevent_a_proof(export):
    result = wlkit.compare(
        "c4-vs-k4", models={"m": lambda in_channels: WeightExporter(in_channels, export)}
    )
    verdict = result.pairs[0].models["m"]
    assert (verdict.verdict, verdict.proved) == ("separated", False)
    assert verdict.method.unproved
