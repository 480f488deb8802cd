"""Input usage: which inputs and parameters affect a model's output, found by changing each."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from wlkit.data.features import LINK_INPUT, assign_label_inputs
from wlkit.data.typed_features import EDGE_TYPE_MASK, NODE_TYPE_MASK, has_typed_labels
from wlkit.errors import WLKitError
from wlkit.graphs import Graph, Items, Labels, concat_graphs
from wlkit.graphs.fields import Field, Fields
from wlkit.models.under_test import ModelUnderTest
from wlkit.runtime.kernels import Array
from wlkit.verification.analyzer import SeparationAnalyzer
from wlkit.verification.numeric.noise import embed_items
from wlkit.verification.numeric.separation import MIN_SEPARATED_RATIO, has_changed
from wlkit.verification.numeric.weight_sampling import (
    get_trainable_weights,
    perturb_weights,
    sample_weights,
)
from wlkit.verification.proof import NoProofError, compute_finite_field_keys, make_finite_field_mode
from wlkit.verification.properties.probes import (
    assign_features,
    build_asymmetric_graph,
    collect_feature_samples,
    find_accepted_graphs,
    generate_feature_samples,
)

# None means that no other valid value is known, or that the model rejected it.
type UsageResults = list[bool | None]
_WEIGHT_SAMPLE_COUNT = 4


def find_used_columns(
    analyzer: SeparationAnalyzer, feature_samples: Fields
) -> dict[str, UsageResults]:
    """Return, for each input, whether each of its columns affects the output."""
    base = build_usage_probe(analyzer.model, feature_samples)
    usage = {}
    for name, (per, rows) in feature_samples.items():
        if name in (NODE_TYPE_MASK, EDGE_TYPE_MASK, LINK_INPUT):
            continue
        values = base.fields[name].values
        # Change every other node, since changing all nodes equally might be a symmetry. Change
        # every arc, since the two arcs of an edge must stay equal.
        changed = list(_iter_column_variants(values, rows, 2 if per == "node" else 1))
        variants = [
            replace(base, fields={**base.fields, name: Field(per, v)})
            for v in changed
            if v is not None
        ]
        results = iter(compare_variants(analyzer, base, variants))
        usage[name] = [None if v is None else next(results) for v in changed]
    return usage


def uses_edge_direction(analyzer: SeparationAnalyzer, feature_samples: Fields) -> bool | None:
    """Return whether reversing half of the arcs changes the output, or None if that is unknown."""
    node_count = build_usage_probe(analyzer.model, feature_samples).num_nodes
    base = assign_features(build_asymmetric_graph(node_count, directed=True), feature_samples)
    arcs = base.arcs
    arcs[::2] = arcs[::2, ::-1]
    arc_indices = Labels(np.arange(len(arcs)), tuple(range(len(arcs))))
    reversed_graph = Graph.from_edges(base.sizes, arcs, directed=True, edge_labels=arc_indices)
    assert reversed_graph.edge_labels is not None
    order = reversed_graph.edge_labels.codes
    fields = {
        n: Field(per, v[order] if per == "edge" else v) for n, (per, v) in base.fields.items()
    }
    return compare_variants(
        analyzer, base, [replace(reversed_graph, edge_labels=None, fields=fields)]
    )[0]


def find_ignored_features(analyzer: SeparationAnalyzer, items: Items) -> list[str]:
    """Return the names of the node and edge features of `items` that the model ignores."""
    return drop_ignored_labels(analyzer, items.graphs)[1]


def drop_ignored_labels(analyzer: SeparationAnalyzer, graphs: Graph) -> tuple[Graph, list[str]]:
    """Return `graphs` without the label columns that the model ignores, and the columns' names."""
    model = analyzer.model
    schema = model.adapter.schema
    if schema.types and has_typed_labels(graphs, schema.types):
        return graphs, []  # the labels hold the types
    encoded = model.adapter.encode_graphs(graphs)
    usage = find_used_columns(analyzer, collect_feature_samples(encoded, model.adapter.input_specs))
    if not all(map(all, usage.values())):  # an input may matter only when another input varies
        varied_usage = find_used_columns(
            analyzer,
            {**analyzer.feature_samples, **generate_feature_samples(model.adapter.input_specs)},
        )
        usage = {n: [b or a for a, b in zip(usage[n], varied_usage[n], strict=True)] for n in usage}
    specs = {schema.get_attribute(name): spec for name, spec in schema.specs.items()}
    if schema.types:  # the labels are read if any type reads them
        usage = {
            attribute: [any(any(usage[n]) for n in usage if schema.get_attribute(n) == attribute)]
            for attribute in specs
        }
    # Graphs that are already encoded hold their labels as fields.
    label_inputs = assign_label_inputs(replace(graphs, fields={}), specs)
    label_inputs |= assign_label_inputs(graphs, specs)
    ignored_names: list[str] = []
    used_labels: dict[str, Labels | None] = {}
    for per, labels in (("node", graphs.node_labels), ("edge", graphs.edge_labels)):
        used_labels[per] = labels
        if labels is None or len(labels.values) < 2:
            continue
        ignored = [is_used is False for is_used in usage.get(label_inputs.get(per, ""), [False])]
        rows = labels.numeric_rows
        by_column = (
            rows is not None and rows.shape[1] == len(ignored) > 1 and not labels.are_one_hot
        )
        if rows is not None and by_column:
            varies = np.ptp(rows, axis=0) > 0
            ignored_names += [
                name
                for name, is_ignored in zip(labels.column_names, ignored & varies, strict=True)
                if is_ignored
            ]
            used_labels[per] = Labels.from_values(rows[:, np.logical_not(ignored)][labels.codes])
        elif all(ignored):
            ignored_names.append(f"{per} labels")
            used_labels[per] = None
    return replace(
        graphs, node_labels=used_labels["node"], edge_labels=used_labels["edge"]
    ), ignored_names


def find_unused_parameters(analyzer: SeparationAnalyzer, graphs: Graph) -> list[str]:
    """Return the names of the trainable weights that affect no output on encoded `graphs`."""
    model = analyzer.model
    trainable = {
        name: weight
        for name, weight in get_trainable_weights(model).items()
        if weight.requires_grad or isinstance(weight, torch.nn.Parameter)
    }
    items = Items(graphs)
    affects_output = _make_finite_field_test(model, items) or _make_numeric_test(model, items)

    def bisect_unused(names: Sequence[str]) -> list[str]:
        if not names or not affects_output([trainable[name] for name in names]):
            return list(names)
        half = len(names) // 2
        return bisect_unused(names[:half]) + bisect_unused(names[half:]) if half else []

    used = _find_parameters_with_gradient(model, items)
    return bisect_unused([name for name in trainable if name not in used])


def _find_parameters_with_gradient(model: ModelUnderTest, items: Items) -> set[str]:
    """Return the names of the weights with a non-zero gradient, which need no further test.

    The threshold excludes the tiny gradients that rounding leaves on unused weights.
    """
    trainable = {name: w for name, w in get_trainable_weights(model).items() if w.requires_grad}
    gradient_norms: dict[str, float] = {}
    with sample_weights(model, 1, items), suppress(WLKitError, RuntimeError):
        chunk = items[next(model.iter_chunks(items))]
        with_gradients = replace(model, make_interceptor=lambda _: torch.enable_grad())
        outputs = with_gradients.compute_grouped_outputs(chunk)
        total = torch.stack([output.rows.sin().sum() for output in outputs]).sum()
        gradients = torch.autograd.grad(total, list(trainable.values()), materialize_grads=True)
        gradient_norms = {
            n: g.to_dense().abs().sum().item() for n, g in zip(trainable, gradients, strict=True)
        }
    return {
        name
        for name, norm in gradient_norms.items()
        if norm > 1e-7 * max(1, *gradient_norms.values())
    }


def _make_finite_field_test(
    model: ModelUnderTest, items: Items
) -> Callable[[list[Tensor]], bool] | None:
    """Return a predicate for whether resampling given weights changes the finite-field output.

    Return None if the model has no finite-field evaluation.
    """
    try:
        base = compute_finite_field_keys(model, items)
    except NoProofError:
        return None

    def affects_output(tensors: list[Tensor]) -> bool:
        field_mode = make_finite_field_mode(model)
        for tensor in tensors:
            field_mode.resample_weight(tensor)
        return not np.array_equal(
            base.keys, compute_finite_field_keys(model, items, field_mode=field_mode).keys
        )

    return affects_output


def _make_numeric_test(model: ModelUnderTest, items: Items) -> Callable[[list[Tensor]], bool]:
    """Return a predicate for whether changing given weights changes the floating-point output."""

    def affects_output(tensors: list[Tensor]) -> bool:
        for sample_index in range(1, _WEIGHT_SAMPLE_COUNT):
            with sample_weights(model, sample_index, items):
                base = embed_items(model, items)
                for tensor in tensors:
                    tensor.detach().mul_(-1.3).add_(0.4)
                if has_changed(base, embed_items(model, items)):
                    return True
        return False

    return affects_output


def build_usage_probe(model: ModelUnderTest, feature_samples: Fields) -> Graph:
    """Return the smaller of two asymmetric probe graphs that the model's transform accepts."""
    graphs = assign_features(
        concat_graphs(
            [build_asymmetric_graph(min(n, model.domain.max_nodes or n)) for n in (9, 35)]
        ),
        feature_samples,
    )
    return graphs[int(find_accepted_graphs(model, graphs).argmax())]


def _iter_column_variants(values: Array, rows: Array, step: int) -> Iterator[Array | None]:
    """Yield, for each column, a copy of `values` with every `step`th entry of it changed.

    An entry becomes the next of the column's valid values in `rows`; a constant float column is
    incremented instead. Yield None for a column that cannot be changed.
    """
    flat = values.reshape(len(values), -1)
    for column, valid_values in enumerate(map(np.unique, rows.reshape(len(rows), -1).T)):
        changed = flat.copy()
        if len(valid_values) > 1:
            positions = np.searchsorted(valid_values, flat[::step, column])
            changed[::step, column] = valid_values[(positions + 1) % len(valid_values)]
        elif values.dtype.kind == "f":
            changed[::step, column] += 1
        yield changed.reshape(values.shape) if (changed != flat).any() else None


def compare_variants(
    analyzer: SeparationAnalyzer, base: Graph, variants: list[Graph]
) -> UsageResults:
    """Return whether each variant's output differs from that of `base`."""
    model = analyzer.model
    if not variants:
        return []
    proved_equal = np.zeros(len(variants), bool)
    if model.samples_weights and analyzer.invariance.is_proved:
        with suppress(WLKitError):
            proof = analyzer.compute_proof(Items(concat_graphs([base, *variants])))
            proved_equal = proof.keys[1:] == proof.keys[0]
    # A difference needs a witness. Run each variant unbatched and with the same seed, so that
    # batch dependence or randomness is not mistaken for input usage.
    results: UsageResults = [False] * len(variants)
    for sample_index in range(2 * _WEIGHT_SAMPLE_COUNT if model.samples_weights else 1):
        pending = [i for i, result in enumerate(results) if result is False and not proved_equal[i]]
        if not pending:
            break
        with sample_weights(model, sample_index, Items(base)):
            try:
                before = embed_items(model, Items(base))
            except WLKitError:
                return [None] * len(variants)
            with perturb_weights(model, 0):
                before = before.widen_noise(embed_items(model, Items(base)))
            for i in pending:
                try:
                    change = before.compute_relative_change(embed_items(model, Items(variants[i])))[
                        0
                    ]
                    results[i] = (
                        bool(change > MIN_SEPARATED_RATIO)
                        if sample_index or before.is_finite[0]
                        else None
                    )
                except WLKitError:
                    results[i] = None
    return results
