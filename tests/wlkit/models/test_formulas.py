"""Each built-in model matches its dense textbook formula."""

from dataclasses import replace

import networkx as nx
import pytest
import torch
import torch.nn.functional as F

import wlkit
from wlkit.graphs.fields import Field
from wlkit.models.builtin.layers import sampling
from wlkit.models.builtin.registry import REGISTRY
from wlkit.models.builtin.stack import StackOptions, smooth_activation
from wlkit.models.inputs import GraphTensors, reset_self_loops

GRAPH = nx.Graph([(0, 1), (1, 2), (2, 0), (2, 3), (3, 4), (4, 5), (3, 6), (6, 7), (7, 8), (8, 1)])
N, CHANNELS, HIDDEN = 9, 3, 8
A = torch.tensor(nx.to_numpy_array(GRAPH, range(N)))
EYE = torch.eye(N, dtype=torch.float64)
CLOSED = A + EYE
WALK = A / A.sum(1, keepdim=True)
X = torch.randn(N, CHANNELS, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
EDGE_LABELS = (torch.arange(N)[:, None] + torch.arange(N)) % 2


def normalize_adjacency(matrix):
    scale = matrix.sum(1).rsqrt()
    return scale[:, None] * matrix * scale


L = EYE - normalize_adjacency(A)


def build_body_and_inputs(name, layers=1):
    torch.manual_seed(0)
    architecture = REGISTRY[name]
    body = architecture.build_body(StackOptions(CHANNELS, HIDDEN, layers, 2, smooth=True)).double()
    for parameter in body.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    graph = wlkit.as_graph(A.numpy())
    graph = reset_self_loops(graph) if architecture.self_loops else graph
    labels = (
        F.one_hot(EDGE_LABELS[tuple(torch.tensor(graph.arcs.T.astype(int)))], 2).double().numpy()
    )
    graph = replace(
        graph, fields={"x": Field("node", X.numpy()), "edge_attr": Field("edge", labels)}
    )
    return body, GraphTensors.from_graphs(graph, torch.float64, torch.device("cpu"))


def compute_gcn(conv, x=X, matrix=CLOSED):
    return normalize_adjacency(matrix) @ conv.lin(x) + conv.bias


def compute_gin(module):
    return smooth_activation(
        module.second(smooth_activation(module.first((1 + module.conv.eps) * X + A @ X)))
    )


def compute_sage(module, aggregated):
    return F.normalize(smooth_activation(module.conv.lin_l(aggregated) + module.conv.lin_r(X)))


def apply_attention(module, scores, values):
    weights = scores.masked_fill(CLOSED[..., None] == 0, -torch.inf).softmax(1)
    return smooth_activation(
        torch.einsum("vuh,uhc->vhc", weights, values).flatten(1) + module.conv.bias
    )


def compute_gat(module):
    z = module.conv.lin(X).view(N, 4, -1)
    return apply_attention(
        module,
        F.leaky_relu(
            (z * module.conv.att_dst).sum(-1)[:, None] + (z * module.conv.att_src).sum(-1), 0.2
        ),
        z,
    )


def compute_gatv2(module):
    source, target = (lin(X).view(N, 4, -1) for lin in (module.conv.lin_l, module.conv.lin_r))
    return apply_attention(
        module, (F.leaky_relu(target[:, None] + source, 0.2) * module.conv.att).sum(-1), source
    )


def compute_cheb(module, lambda_max):
    scaled = 2 * L / lambda_max - EYE
    terms = EYE, scaled, 2 * scaled @ scaled - EYE
    return smooth_activation(
        sum(lin(t @ X) for lin, t in zip(module.conv.lins, terms, strict=True)) + module.conv.bias
    )


def apply_filters(module, supports):
    return smooth_activation(module.linear(torch.cat([support @ X for support in supports], 1)))


def compute_cayley(module):
    ratio = (module.zoom * L - 1j * EYE) @ torch.linalg.inv(module.zoom * L + 1j * EYE)
    return apply_filters(
        module, [EYE, ratio.real, ratio.imag, (ratio @ ratio).real, (ratio @ ratio).imag]
    )


def compute_mpnn(module):
    matrices = module.conv.nn(F.one_hot(EDGE_LABELS).double()).view(N, N, CHANNELS, HIDDEN)
    return smooth_activation(
        torch.einsum("vu,uc,vuch->vh", A, X * module.scale, matrices)
        + module.conv.lin(X)
        + module.conv.bias
    )


def compute_stgnn(module):
    state = torch.zeros(N, HIDDEN, dtype=torch.float64)
    for time in (0, 1):
        state = module.gru(compute_gcn(module.conv, matrix=A * (time == EDGE_LABELS) + EYE), state)
    return smooth_activation(state)


def compute_diffusion(module):
    return [
        smooth_activation(linear(WALK.matrix_power(k) @ X))
        for k, linear in enumerate(module.linears)
    ]


def compute_sage_lstm(module):
    sources = build_body_and_inputs("sage-lstm")[1].edge_index
    sequences = [X[sources[0, sources[1] == v]] for v in range(N)]
    return compute_sage(
        module,
        torch.stack([module.conv.aggr_module.lstm(sequence)[0][-1] for sequence in sequences]),
    )


LAYER_FORMULAS = {
    "gin": compute_gin,
    "gin-0": compute_gin,
    "mlp": lambda module: smooth_activation(module.linear(X)),
    "gcn": lambda module: smooth_activation(compute_gcn(module.conv)),
    "gcn-mean": lambda module: smooth_activation(
        module.linear(CLOSED @ X / CLOSED.sum(1, keepdim=True))
    ),
    "sage-mean": lambda module: compute_sage(module, WALK @ X),
    "sage-max": lambda module: compute_sage(
        module, torch.stack([smooth_activation(module.project(X))[row > 0].amax(0) for row in A])
    ),
    "sage-lstm": compute_sage_lstm,
    "gat": compute_gat,
    "gatv2": compute_gatv2,
    "cheb": lambda module: compute_cheb(module, 2),
    "cheb-lmax": lambda module: compute_cheb(module, torch.linalg.eigvalsh(L)[-1]),
    "cayley": compute_cayley,
    "spectral-cnn": lambda module: apply_filters(
        module, [u.outer(u) for u in torch.linalg.eigh(L)[1].T[:8]]
    ),
    "mpnn": compute_mpnn,
    "dgc": lambda module: sum(compute_diffusion(module.diffusion)),
    "stgnn": compute_stgnn,
}


def compute_recgnn(module, out):
    weight = module.recur.weight / torch.linalg.svdvals(module.recur.weight)[0] / 2
    return torch.tanh(
        module.drive.lin_root(X) + module.drive.lin_rel(A @ X) + WALK @ out @ weight.T
    )


def compute_ggnn(module, _):
    state = module.embed(X)
    for _ in range(2):
        state = module.conv.rnn(A @ state @ module.conv.weight[0], state)
    return state


def compute_nn4g(module, _):
    first = smooth_activation(module.linears[0](X))
    second = smooth_activation(module.linears[1](torch.cat([X, A @ first], 1)))
    return smooth_activation(module.linears[2](torch.cat([X, A @ first, A @ second], 1)))


def compute_autoencoder(module, _):
    return compute_gcn(module.mean, smooth_activation(compute_gcn(module.before.layers[0].conv)))


def compute_ppgn(module, _):
    diagonal = EYE[..., None] * torch.cat([X, torch.ones(N, 1)], 1)
    pairs = torch.cat([A[..., None] * F.one_hot(EDGE_LABELS), A[..., None], diagonal], -1)
    for block in module.blocks:
        left, right = smooth_activation(block.factors(pairs)).permute(2, 0, 1).chunk(2)
        pairs = smooth_activation(
            block.merge(torch.cat([pairs, (left @ right).permute(1, 2, 0) / N**0.5], -1))
        )
    return smooth_activation(
        block.to_nodes(torch.cat([pairs[range(N), range(N)], pairs.mean(1)], 1))
    )


BODY_FORMULAS = {
    "recgnn": compute_recgnn,
    "ggnn": compute_ggnn,
    "nn4g": compute_nn4g,
    "dcnn": lambda module, _: compute_diffusion(module)[-1],
    "gae": compute_autoencoder,
    "vgae": compute_autoencoder,
    "ppgn": compute_ppgn,
}
EXPECTATION_FORMULAS = {
    "sage-sampled": lambda module: module.conv.lin_l(WALK @ X) + module.conv.lin_r(X),
    "fastgcn": lambda module: compute_gcn(module.conv),
}


def test_every_model_has_a_formula():
    assert {*LAYER_FORMULAS, *BODY_FORMULAS, *EXPECTATION_FORMULAS} == set(REGISTRY)


@pytest.mark.parametrize("name", LAYER_FORMULAS)
def test_a_layer_matches_its_formula(name):
    body, inputs = build_body_and_inputs(name)
    torch.testing.assert_close(body(inputs)[0], LAYER_FORMULAS[name](body.layers[0]))


@pytest.mark.parametrize("name", BODY_FORMULAS)
def test_a_body_matches_its_formula(name):
    body, inputs = build_body_and_inputs(name, layers=2)
    out = body(inputs)[-1]
    torch.testing.assert_close(out, BODY_FORMULAS[name](body, out))


@pytest.mark.parametrize("name", EXPECTATION_FORMULAS)
def test_a_sampling_layer_is_unbiased(name, monkeypatch):
    for constant in ("NEIGHBOR_SAMPLES", "NODE_SAMPLES"):
        monkeypatch.setattr(sampling, constant, 200_000)
    body, inputs = build_body_and_inputs(name)
    layer = body.layers[0]
    torch.testing.assert_close(
        layer.propagate(X, inputs), EXPECTATION_FORMULAS[name](layer), atol=0.02, rtol=0
    )


@pytest.mark.parametrize("name", ["gae", "vgae"])
def test_an_autoencoder_learns_to_reconstruct(name):
    torch.manual_seed(0)
    graph = nx.karate_club_graph()
    x, index = torch.eye(34), torch.tensor(list(graph.to_directed().edges)).T
    model = wlkit.build_model(name, 34, hidden=16, layers=2)
    optimizer, losses = torch.optim.Adam(model.parameters(), 0.01), []
    for _ in range(150):
        optimizer.zero_grad()
        losses.append(model.reconstruction_loss(x, index))
        losses[-1].backward()
        optimizer.step()
    assert sum(losses[-10:]) < 0.7 * sum(losses[:10])
    if name == "vgae":
        sampled = model.sample(x, index).to_networkx()
        edge_recall = sum(sampled.has_edge(*edge) for edge in graph.edges) / graph.size()
        assert len(sampled) == 34
        assert edge_recall > nx.density(sampled) + 0.15
