"""Derive per-pair results from a suite's classifications: outcomes, subsumption and exports."""

from collections.abc import Collection, Mapping, Sequence
from itertools import islice

import numpy as np

from wlkit.analysis.suite.categories import CategoryInput
from wlkit.errors import InputError, TooLargeError, format_option, suggest_name
from wlkit.graphs import Graph, Items, concat_graphs
from wlkit.records.suite import PairOutcome, Roots, SuiteResult
from wlkit.verification.classification import PairClassification
from wlkit.verification.pair_sets import PairSet, count_common_pairs

_MAX_LISTED_PAIRS = 10_000
_MAX_EXPORTED_PAIRS = 100_000


def list_pair_outcomes(
    category_input: CategoryInput,
    classifications: Mapping[str, PairClassification],
    test_names: Collection[str],
    verdict_names: Mapping[str, str],
) -> tuple[PairOutcome, ...] | None:
    """Return every verdict on each pair, or None if the pairs far outnumber the items.

    The keys of `classifications` that are not in `test_names` name models. `verdict_names` renames
    the verdicts of those.
    """
    query_pairs = category_input.query_pairs
    if len(query_pairs) > max(_MAX_LISTED_PAIRS, len(category_input.items)):
        return None
    pairs = query_pairs.listed if len(query_pairs.listed) else query_pairs.to_array()
    verdicts = {
        name: classification.get_verdicts(pairs).tolist()
        for name, classification in classifications.items()
    }
    return tuple(
        PairOutcome(
            graph_indices,
            roots,
            {name: verdicts[name][row] == "separated" for name in test_names},
            {
                name: verdict_names.get(column[row], column[row])
                for name, column in verdicts.items()
                if name not in test_names
            },
        )
        for row, (graph_indices, roots) in enumerate(locate_pairs(category_input.items, pairs))
    )


def locate_pairs(items: Items, pairs: object) -> list[tuple[tuple[int, int], Roots]]:
    """Return the two graph indices of each item pair, and its graph-local root nodes, if any."""
    item_indices = np.array(pairs, np.int64).reshape(-1, 2)
    graph_indices = items.owners[item_indices]
    graph_pairs = [(a, b) for a, b in graph_indices.tolist()]
    if items.nodes is None:
        return [(pair, None) for pair in graph_pairs]
    root_indices = (
        items.nodes[item_indices] - items.graphs.offsets[graph_indices][..., None]
    ).tolist()
    return [
        (pair, (tuple(a), tuple(b))) for pair, (a, b) in zip(graph_pairs, root_indices, strict=True)
    ]


def compute_subsumption(
    categories: Sequence[Mapping[str, PairClassification]],
) -> dict[str, dict[str, int]]:
    """Return a table whose entry [a][b] counts the pairs that b separates and a does not."""

    def count_exclusive(a: PairClassification, b: PairClassification) -> int:
        return sum(
            len(pairs) - sum(count_common_pairs(pairs, other) for other in _get_unseparated(b))
            for pairs in _get_unseparated(a)
        )

    names = list(categories[0])
    return {
        a: {b: sum(count_exclusive(c[a], c[b]) for c in categories) for b in names} for a in names
    }


def collect_flagged_graphs(result: SuiteResult) -> Graph:
    """Return the listed flagged pairs of all models, as consecutive graphs."""
    chunks = []
    for category in result.categories:
        flagged_by_model = (
            getattr(count, "flagged_pairs", ()) for count in category.models.values()
        )
        pairs = sorted({pair.graphs for flagged in flagged_by_model for pair in flagged})
        if pairs and category.source_graphs is not None:
            chunks.append(category.source_graphs[np.ravel(pairs)])
    return concat_graphs(chunks)


def collect_missed_graphs(result: SuiteResult, name: str, max_pairs: int | None = None) -> Graph:
    """Return the pairs that the test or model `name` did not separate, as consecutive graphs."""
    if name not in (names := [*result.wl, *result.models]):
        raise InputError(
            f"{name!r} is not a test or model of this run. {suggest_name(name, names)}"
        )
    missed = [
        (c.source_graphs, pairs)
        for c in result.categories
        for pairs in _get_unseparated(c.classifications[name])
    ]
    remaining_count = sum(len(pairs) for _, pairs in missed) if max_pairs is None else max_pairs
    if remaining_count > _MAX_EXPORTED_PAIRS:
        raise TooLargeError(
            f"{remaining_count:,} pairs are too many to export; the limit is "
            f"{_MAX_EXPORTED_PAIRS:,}. Pass {format_option('max_pairs')}"
        )
    chunks = []
    for graphs, pairs in missed:
        selected_pairs = sorted(
            islice(pairs.iter_unequal(np.arange(len(pairs.groups))), remaining_count)
        )
        remaining_count -= len(selected_pairs)
        if selected_pairs and graphs is not None:
            chunks.append(graphs[np.ravel(selected_pairs)])
    return concat_graphs(chunks)


def _get_unseparated(classification: PairClassification) -> tuple[PairSet, PairSet]:
    return classification.collapsed, classification.inconclusive
