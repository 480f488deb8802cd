"""The base class of `NodeTest` and `PairTest`."""

from collections.abc import Iterable

from wlkit.wl.encodings.registry import Encoding
from wlkit.wl.refinement import Refinement
from wlkit.wl.variants.colors import Colors, validate_terms

MAX_CHUNK_PAIRS = 2**20  # node pairs in memory at once


class DeclarativeTest(Refinement):
    """A test defined by its initial encodings, `start`, and the terms that a round `adds`."""

    portable = True

    def __init__(
        self,
        name: str,
        adds: Colors | Iterable[Colors],
        start: tuple[Encoding, ...],
        refines: str | Iterable[str],
    ) -> None:
        self.name = name
        self.adds = validate_terms(adds)
        self.start = start
        self.refines = (refines,) if isinstance(refines, str) else tuple(refines)

    @property
    def title(self) -> str:
        return self.name.replace("-wl", "-WL")
