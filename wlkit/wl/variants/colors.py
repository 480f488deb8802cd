"""`Colors`, the term from which the rounds of a `NodeTest` or `PairTest` are declared."""

from collections.abc import Iterable
from dataclasses import dataclass

from wlkit.errors import InputError
from wlkit.wl.encodings.registry import Encoding, Encodings, validate_encodings


@dataclass(frozen=True, init=False)
class Colors:
    """Colours that a round hashes into the colour of the node v, or of the pair (u, v).

    If the indices contain w, the term is the multiset of those colours over the nodes w.

    Parameters
    ----------
    *at : str
        The indices of the colours: "w" in a `NodeTest`; two of u, v and w in a `PairTest`.
        Several indices form a tuple of colours.
    near : {"u", "v"}, optional
        w ranges over this node's neighbours, each with its edge's label and direction. By
        default, it ranges over all nodes of the graph.
    by : str, function or a list of them
        In a `NodeTest`, encodings of the pair (w, v) to combine with the colour of w.

    Examples
    --------
    >>> local_folklore = Colors("uw", "wv", near="v")
    >>> by_distance = Colors("w", by="distance")
    """

    at: tuple[str, ...]
    near: str | None
    by: tuple[Encoding, ...]

    def __init__(self, *at: str, near: str | None = None, by: Encodings = ()) -> None:
        if not at or not all(isinstance(index, str) and set(index) <= set("uvw") for index in at):
            raise InputError(f"Colors requires indices made of u, v and w; got {at!r}")
        if len({"w" in index for index in at}) > 1:
            raise InputError(f"either all indices of Colors must contain w, or none; got {at!r}")
        if near not in (None, "u", "v") or (near and "w" not in at[0]):
            raise InputError(f"near must be 'u' or 'v', with indices that contain w; got {near!r}")
        vars(self).update(at=at, near=near, by=validate_encodings(by, "pairs"))


def validate_terms(adds: Colors | Iterable[Colors]) -> tuple[Colors, ...]:
    """Return `adds` as a non-empty tuple of `Colors`, or raise InputError."""
    terms = tuple(adds) if isinstance(adds, Iterable) else (adds,)
    if not terms or not all(isinstance(term, Colors) for term in terms):
        raise InputError(f"adds must be one or more wlkit.Colors; got {adds!r}")
    return terms
