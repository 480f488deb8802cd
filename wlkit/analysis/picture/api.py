"""Build the `PairPicture` of a pair, when a report needs it."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from wlkit.analysis.compare.witnesses import find_smallest_pattern
from wlkit.analysis.picture.geometry import build_spatial_view
from wlkit.graphs import Graph, Items
from wlkit.graphs.positions import has_positions
from wlkit.records.compare import Distinction, PatternCount, Verdict
from wlkit.records.picture import PairPicture
from wlkit.runtime.kernels import Array
from wlkit.wl.refinement import Refinement

if TYPE_CHECKING:
    from wlkit.verification.analyzer import SeparationAnalyzer

MAX_DRAWN_NODES = 64  # in each graph
MAX_DRAWN_EDGES = 400  # on average over the two graphs


class LazyValue:
    """A function call that runs on first use and caches its result.

    Pickling evaluates it and stores only the result, since the arguments may include a model that
    cannot be pickled.
    """

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._call = partial(function, *arguments)

    @cached_property
    def _value(self) -> Any:
        return self._call()

    def __call__(self) -> Any:
        return self._value

    def __getstate__(self) -> dict[str, Any]:
        return {"_value": self._value}


def is_drawable(pair: Graph) -> bool:
    """Return whether `pair` is small enough to draw."""
    return bool(pair.sizes.max() <= MAX_DRAWN_NODES and pair.num_edges <= 2 * MAX_DRAWN_EDGES)


def build_picture(
    items: Items,
    separating: Sequence[tuple[Refinement, Distinction]] = (),
    model_verdicts: Sequence[tuple[str, "SeparationAnalyzer", Verdict]] = (),
    mapping: Array | None = None,
    pattern: PatternCount | None = None,
) -> PairPicture:
    """Build the views of a pair: 1-WL's, a pattern's or the stronger tests', and the models'.

    `separating` lists the tests that separate the pair, and `mapping` is an isomorphism if there is
    one. The `pattern` to mark is by default the smallest whose counts differ.
    """
    # These two load NetworkX and scipy.optimize, which a terminal report does not need.
    from wlkit.analysis.picture import colorings
    from wlkit.analysis.picture.alignment import align_nodes

    pair = items.graphs
    one_wl_view = colorings.build_one_wl_view(items, is_drawable(pair))
    if not is_drawable(pair):
        return PairPicture(None, (one_wl_view,))
    pattern = pattern or next(
        (distinction.pattern for _, distinction in separating if distinction.pattern), None
    )
    if not (pattern or separating or one_wl_view.separates) and mapping is None:
        pattern = find_smallest_pattern(items)
    stronger_views = (
        [colorings.build_pattern_view(items, pattern)]
        if pattern
        else colorings.build_test_views(items, separating)
    )
    model_views = [colorings.build_model_view(*model, items) for model in model_verdicts]
    test_views = (
        [one_wl_view, *stronger_views] if one_wl_view.separates else [*stronger_views, one_wl_view]
    )
    return PairPicture(
        pair,
        (*test_views, *filter(None, model_views)),
        () if items.nodes is None else tuple(items.nodes.ravel().tolist()),
        align_nodes(pair) if mapping is None else np.argsort(mapping),
        build_spatial_view(pair) if has_positions(pair) and pair.sizes.all() else None,
    )
