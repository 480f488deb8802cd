"""A model gets the inputs that it declares, and none whose meaning wlkit would have to invent."""

import shlex
from functools import partial

import networkx as nx
import pytest
import torch
from torch_geometric import nn as geo
from torch_geometric.data import Data
from torch_geometric.data.hypergraph_data import HyperGraphData
from torch_geometric.utils import scatter, to_dense_adj

import wlkit
from tests import input_models as models
from wlkit.graphs.domain import Domain
from wlkit.report.api import to_text
from wlkit.testing import assert_invariant, assert_reads

PATH = torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]])
MATCHING = models.build_ratings([(0, 0), (1, 1)])
COMPLETE = models.build_ratings([(0, 0), (0, 1), (1, 0), (1, 1)])


def compute_verdict(*arguments, **options):
    (verdict,) = wlkit.compare(*arguments, **options).pairs[0].models.values()
    return "proved" if verdict.proved else verdict.verdict


class TakesUnknown(models.Encoder):
    def forward(self, x, edge_index, heat):
        return super().forward(x + heat, edge_index)


class ReadsUnknown(models.Encoder):
    def forward(self, data):
        return super().forward(data.x + data.heat, data.edge_index)


class TakesCoordinates(models.Encoder):
    def forward(self, feats, coors, edges):
        return super().forward(feats * coors.square().sum(1, keepdim=True), edges)


@pytest.mark.parametrize("model", [TakesUnknown, ReadsUnknown])
def test_unknown_argument_is_named_with_the_example_to_write(model):
    with pytest.raises(wlkit.ModelError, match=r"(?s)'heat'.*example=Data\(.*heat=\.\.\.\)"):
        wlkit.compare("c4-vs-k4", models=model)
    example = Data(x=torch.ones(3, 1), edge_index=PATH, heat=torch.rand(3, 1))
    assert compute_verdict("c4-vs-k4", models=model, example=example) == "separated"


class TakesTwoFeatures(models.Encoder):
    def forward(self, feats, x, edges):
        return super().forward(feats * x, edges)


class TakesScale(models.Encoder):
    def forward(self, x, edge_index, a=0.5):
        return super().forward(x * float(a), edge_index)


def test_synonym_is_not_applied_where_it_is_ambiguous():
    with pytest.raises(wlkit.ModelError, match="'feats', whose role"):
        wlkit.compare("c4-vs-k4", models=TakesTwoFeatures)
    assert compute_verdict("c4-vs-k4", models=TakesScale) == "separated"


def test_report_names_the_form_of_the_adjacency():
    result = wlkit.check(models.DenseGcn, domain="max-nodes:5")
    assert (result.inputs["adj"].role, result.inputs["adj"].shape) == ("pair", ("graphs", "n", "n"))
    assert "no self-loops added" in " ".join(to_text(result).split())


def test_coordinates_are_never_filled_in():
    near, far = (Data(torch.ones(3, 1), PATH, pos=scale * torch.eye(3)) for scale in (1, 2))
    assert compute_verdict(near, far, TakesCoordinates) == "separated"
    for example in (None, near):
        with pytest.raises(wlkit.ModelError, match="coordinates 'pos'"):
            wlkit.compare("c4-vs-k4", models=TakesCoordinates, example=example)


def test_hypergraphs_are_not_supported():
    with pytest.raises(wlkit.InputError, match=r"'hyperedge_index'.*not supported"):
        wlkit.compare("c4-vs-k4", models=geo.HypergraphConv)
    with pytest.raises(wlkit.InputError, match="not supported"):
        wlkit.as_graph(HyperGraphData(torch.ones(3, 1), PATH))


def test_example_or_transform_normalizes_a_dense_adjacency():
    example = Data(x=torch.ones(3, 1), adj=models.normalize_adjacency(PATH, 3))
    assert compute_verdict("c4-vs-k4", models=models.DenseGcn) == "separated"
    assert compute_verdict("c4-vs-k4", models=models.DenseGcn, example=example) == "proved"
    assert compute_verdict("c4-vs-k4", models=models.DenseGcnWithTransform) == "proved"


class NonBacktracking(torch.nn.Module):
    """Bond-level message passing: each arc sums the arcs into its source, except its reverse."""

    def __init__(self, in_channels):
        super().__init__()
        self.encoder, self.update = torch.nn.Linear(in_channels, 8), torch.nn.Linear(8, 8)

    def forward(self, x, edge_index):
        source, target = edge_index
        keys, order = (source * len(x) + target).sort()
        reverse = order[torch.searchsorted(keys, target * len(x) + source)]
        arcs = self.encoder(x)[source].tanh()
        for _ in range(2):
            arcs = self.update(scatter(arcs, target, 0, len(x))[source] - arcs[reverse]).tanh()
        return scatter(arcs, target, 0, len(x))


class SpectralDiagonal(models.Encoder):
    """A transform gives each node its diagonal entry of a spectral filter."""

    @staticmethod
    def transform(data):
        adjacency = to_dense_adj(data.edge_index, max_num_nodes=data.num_nodes)[0].double()
        eigenvalues, basis = torch.linalg.eigh(adjacency)
        return data.update({"response": basis.square() @ eigenvalues.sin()[:, None]})

    def forward(self, x, edge_index, response):
        return super().forward(x + response, edge_index)


@pytest.mark.parametrize(
    ("model", "expected"), [(NonBacktracking, "proved"), (SpectralDiagonal, "separated")]
)
def test_models_of_undirected_graphs_need_no_declaration(model, expected):
    triangles = nx.disjoint_union(nx.cycle_graph(3), nx.cycle_graph(3))
    assert compute_verdict(nx.cycle_graph(6), triangles, model) == expected
    assert compute_verdict("c4-vs-k4", models=model) == "separated"
    assert_invariant(model)


def test_all_commands_pass_the_same_arguments():
    calls = set()

    class Recorder(models.Encoder):
        def __init__(self):
            super().__init__(4)
            self.transform = lambda data: data.update({"scale": torch.ones(data.num_nodes, 1)})

        def forward(self, x, edge_index, scale, batch=None, edge_weight=None):
            tensors = x, edge_index.T, scale, batch
            calls.add(tuple((t.is_floating_point(), t.shape[1:]) for t in tensors))
            return geo.global_add_pool(super().forward(x * scale, edge_index), batch)

    graphs, classes = [nx.path_graph(n) for n in range(3, 11)], [0, 1] * 4
    commands = [
        partial(assert_invariant, Recorder, domain="max-nodes:9"),
        partial(wlkit.compare, "c4-vs-k4", models=Recorder),
        partial(wlkit.suite, graphs, models=Recorder),
        partial(wlkit.separate, Recorder, "mlp", all_nodes=3),
        partial(wlkit.audit, graphs, classes, models=Recorder),
        partial(wlkit.cross_validate, graphs, classes=classes, models=Recorder, folds=2, epochs=1),
    ]
    for command in commands:
        calls.clear()
        command()
        assert calls == {((True, (4,)), (False, (2,)), (True, (1,)), (False, ()))}, command


def test_domain_is_parsed_and_enforced():
    terms = ("undirected", "connected", "no-loops", "max-nodes:6", "max-degree:2")
    assert Domain.parse(", ".join(terms)).terms == terms
    graphs = [nx.path_graph(6), nx.path_graph(7), nx.star_graph(3), nx.empty_graph(2)]
    graphs.append(nx.Graph([(0, 0)]))
    assert Domain.parse(terms).mask_graphs(wlkit.as_graphs(graphs)).tolist() == [1, 0, 0, 0, 0]
    for domain in ("directed,undirected", "max-nodes:0", "planar"):
        with pytest.raises(wlkit.InputError, match="domain"):
            Domain.parse(domain)
    with pytest.raises(wlkit.InputError, match="graph 1, of 6 nodes, lies outside"):
        wlkit.compare("c6-vs-2c3", domain="connected")


def test_searches_stay_within_the_domain():
    separation = wlkit.separate("gin", "gcn-mean", domain="connected")
    count = wlkit.count(models="gin", wl=[], patterns="c3", domain="connected").counts["gin"]["c3"]
    for graph in (*separation.graphs, *count.witness.graphs):
        assert nx.is_connected(nx.from_graph6_bytes(graph.graph6.encode()))


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (partial(models.TypedStack, "conv"), "separated"),
        (partial(models.TypedStack, "hgt"), "proved"),  # attention is a weighted mean
        (partial(models.TypedClassifier, passes_size=False), "separated"),
    ],
)
def test_heterogeneous_layers_run_on_typed_graphs(model, expected):
    assert compute_verdict(MATCHING, COMPLETE, model) == expected


def test_relation_of_an_edge_reaches_the_model():
    followed = models.build_ratings([(0, 0), (1, 1)], follows=[(0, 1)])
    assert compute_verdict(MATCHING, followed, models.build_to_hetero) == "separated"
    assert compute_verdict(MATCHING, followed, models.DropsFollows) == "proved"
    with pytest.raises(AssertionError, match="does not read user__follows__user"):
        assert_reads(models.DropsFollows, "x", "user__follows__user")


@pytest.mark.parametrize(
    ("model", "fault"),
    [
        (models.SwapsEndpoints, "order-dependent"),
        (partial(models.TypedStack, "han"), "batch-dependent"),  # it averages over the batch
    ],
)
def test_heterogeneous_faults_are_found(model, fault):
    with pytest.raises(AssertionError, match=fault):
        assert_invariant(model, domain="max-nodes:12")


def test_graphs_of_other_types_are_refused():
    metadata = (["atom"], [("atom", "bond", "atom")])
    with pytest.raises(wlkit.InputError, match="the model has the edge types"):
        wlkit.compare(MATCHING, COMPLETE, partial(models.TypedStack, "conv", metadata))
    with pytest.raises(wlkit.InputError, match="do not hold its node types"):
        wlkit.compare(MATCHING, COMPLETE, models.build_to_hetero, node_labels=False)


def test_heterogeneous_model_is_audited_trained_and_reloaded(tmp_path):
    graphs, classes = [MATCHING, COMPLETE] * 6, [0, 1] * 6
    (bound,) = wlkit.audit(graphs, classes, models=models.TypedClassifier).models.values()
    assert (bound.ceiling, bound.unread) == (1, ())
    options = {"folds": 2, "epochs": 2, "out": tmp_path / "run"}
    wlkit.cross_validate(graphs, classes=classes, models=models.TypedClassifier, **options)
    saved = wlkit.load_model(tmp_path / "run", models.TypedClassifier)
    matching, crossed, complete = saved.predict_proba(
        [MATCHING, models.build_ratings([(0, 1), (1, 0)]), COMPLETE]
    )
    assert matching == pytest.approx(crossed)
    assert matching != pytest.approx(complete)


def test_heterogeneous_example_is_replayed_from_a_file(cli):
    example = MATCHING.clone()
    example[models.RATES].edge_label_index = example[models.RATES].edge_index
    roots = (0, 2), (0, 2)
    assert (
        compute_verdict(MATCHING, COMPLETE, models.Recommender, roots=roots, example=example)
        == "separated"
    )
    with pytest.raises(AssertionError) as error:
        wlkit.testing.assert_distinguishes(
            models.Recommender, MATCHING, MATCHING, roots=((0, 2), (1, 3)), example=example
        )
    command = str(error.value).partition("Replay: wlkit ")[2].splitlines()[0]
    (verdict,) = cli(*shlex.split(command), "--json")["pairs"][0]["models"].values()
    assert verdict["proved"]


@pytest.mark.parametrize(
    ("model", "matched_level", "separates_alike_links"),
    [
        (models.Autoencoder, "1-wl", False),
        (models.CommonNeighbors, "1-wl", True),
        (models.Seal, "1-wl+roots", True),
    ],
)
def test_link_predictors_are_placed_among_the_link_tests(
    model, matched_level, separates_alike_links
):
    result = wlkit.check(model, domain="max-nodes:16")
    assert (result.level, result.outcome) == ("link", "passed")
    assert (result.matched_level, result.beyond_1wl) == (matched_level, separates_alike_links)


def test_audit_bounds_link_predictors_on_all_pairs():
    bounds = wlkit.audit(
        nx.cycle_graph(6),
        level="link",
        models=[models.Autoencoder, models.CommonNeighbors, models.Seal],
    ).models
    # Common neighbours tell the 6 pairs at distance 2 from the edges, but not the 3 at distance 3.
    assert [bound.auc for bound in bounds.values()] == pytest.approx([1 / 2, 5 / 6, 1])


def test_link_predictor_is_not_compared_on_whole_graphs():
    with pytest.raises(wlkit.InputError, match="scores links, not graphs"):
        wlkit.compare("c4-vs-k4", models=models.Autoencoder)
