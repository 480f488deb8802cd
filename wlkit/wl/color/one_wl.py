"""1-WL as a `Refinement`."""

from dataclasses import dataclass, field

import numpy as np

from wlkit.graphs import Graph, Items
from wlkit.runtime.kernels import Array
from wlkit.wl.color.arcs import compute_initial_colors
from wlkit.wl.color.coloring import is_stable, refine_jointly, refine_separately
from wlkit.wl.color.witness import describe_graph_witness, describe_root_witness
from wlkit.wl.refinement import NodeRefinement


@dataclass(frozen=True)
class OneWL(NodeRefinement):
    """Colour refinement. `2-wl` and `1-fwl` are other names of the same test."""

    name: str = field(default="1-wl", compare=False)

    portable = True
    refines = ("proportions",)

    @property
    def title(self) -> str:
        return "1-WL" if self.name == "1-wl" else f"{self.name.upper()} (1-WL)"

    @property
    def rounds_of(self) -> str | None:  # type: ignore[override]
        return "1-WL" if self.name == "2-wl" else None

    def colors(self, graphs: Graph, rounds: int | None) -> Array:
        return refine_jointly(graphs, rounds).colors

    def digests(self, graphs: Graph, rounds: int | None) -> Array:
        return refine_separately(graphs, compute_initial_colors(graphs), rounds)

    def find_separating_round(self, pair: Items) -> int | None:
        """Return the first separating round, or None after verifying that without hashing."""
        if (round_ := super().find_separating_round(pair)) is not None:
            return round_
        colors = self.colors(pair.graphs, None)
        first, second = (
            np.split(colors, pair.graphs.offsets[1:2]) if pair.nodes is None else colors[pair.nodes]
        )
        if not (np.array_equal(np.sort(first), np.sort(second)) and is_stable(pair.graphs, colors)):
            raise ArithmeticError(
                "two 64-bit colours collided, so there is no verdict on this pair"
            )
        return None

    def describe_witness(self, pair: Items, round_: int) -> str:
        if pair.nodes is None:
            return describe_graph_witness(pair.graphs, round_)
        return describe_root_witness(pair.graphs, pair.nodes, round_)


ONE_WL = OneWL()
