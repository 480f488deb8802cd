"""`TEST+ENCODING`: a test whose initial colours include encodings."""

from dataclasses import dataclass
from typing import Any

from wlkit.graphs import Graph, Items
from wlkit.runtime.kernels import Array
from wlkit.wl.encodings.registry import add_encodings
from wlkit.wl.refinement import Refinement

ROOTS = "roots"  # a pseudo-encoding that marks the node or link being compared


@dataclass(frozen=True)
class EncodedTest(Refinement):
    """Runs `test` on graphs whose node labels are extended with `encodings`."""

    name: str
    test: Refinement
    encodings: tuple[str, ...]

    @property
    def title(self) -> str:
        return "+".join([self.test.title.partition(" (")[0], *self.encodings])

    @property
    def portable(self) -> bool:  # type: ignore[override]
        return self.test.portable

    @property
    def rounds_of(self) -> str | None:  # type: ignore[override]
        return self.test.rounds_of

    def digests(self, graphs: Graph, rounds: int | None) -> Any:
        return self.test.digests(self._encode_items(Items(graphs)).graphs, rounds)

    def compute_keys(self, items: Items, rounds: int | None) -> Array:
        return self.test.compute_keys(self._encode_items(items), rounds)

    def separate_pairs(self, pairs: Items) -> Array:
        return self.test.separate_pairs(self._encode_items(pairs))

    def find_separating_round(self, pair: Items) -> int | None:
        return self.test.find_separating_round(self._encode_items(pair))

    def describe_witness(self, pair: Items, round_: int) -> str:
        return "the starting colours differ" if round_ == 0 else "the colours differ"

    def _encode_items(self, items: Items) -> Items:
        """Return `items` with the encodings added, and as marked graphs if `ROOTS` is one."""
        if names := [name for name in self.encodings if name != ROOTS]:
            items = Items(add_encodings(items.graphs, "+".join(names)), items.nodes)
        return Items(items.to_marked_graphs()) if ROOTS in self.encodings else items
