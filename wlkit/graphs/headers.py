"""Inference of a table column's role from its name."""

import re
from collections.abc import Sequence
from itertools import product

from wlkit.errors import InputError

_NODE_SUFFIX = "(node|vertex)?(id|name)?"
_ENDPOINT_PATTERNS = (
    (f"(source|src|origin){_NODE_SUFFIX}", f"(target|tgt|dst|dest|destination){_NODE_SUFFIX}"),
    (f"from{_NODE_SUFFIX}", f"to{_NODE_SUFFIX}"),
    (f"start(?=.){_NODE_SUFFIX}", f"end(?=.){_NODE_SUFFIX}"),
    ("(node|vertex|id)[1a]", "(node|vertex|id)[2b]"),
)
_MIXED_ENDPOINT_PATTERNS = [
    (
        "|".join(source for source, _ in _ENDPOINT_PATTERNS),
        "|".join(target for _, target in _ENDPOINT_PATTERNS),
    )
]
_WEAK_ENDPOINT_PATTERNS = (("u", "v"), ("i", "j"), ("head", "tail"), ("parent", "child"))
GRAPH_ID = r"graph|(graph|g|mol|molecule|network)(id|index|idx|name|no|number)"
NODE_ID = r"(node|vertex)?(id|idx|index|name)|node|vertex"
MOLECULE_ID = r"(mol|molecule|compound|cmpd|drug)?(chembl)?(id|name)|cid"
SMILES = r".*smiles.*"


def match_columns(pattern: str, names: Sequence[str]) -> list[str]:
    """Return the names that match `pattern`, ignoring case, spaces and punctuation."""
    return [name for name in names if re.fullmatch(pattern, re.sub(r"[\W_]", "", name.casefold()))]


def find_column(name: str, names: Sequence[str]) -> str | None:
    """Return the exact match for `name`, else its only case-insensitive match, else None."""
    matches = [candidate for candidate in names if candidate.casefold() == name.strip().casefold()]
    return name if name in names else matches[0] if len(matches) == 1 else None


def find_endpoint_columns(names: Sequence[str], is_header: bool) -> tuple[str, str] | None:
    """Return the names of the source and target columns, or None if there are none.

    Weak matches, such as u and v, suffice only if `is_header` says that `names` is a header row.
    Raise `InputError` if several pairs match and none is preferred.
    """
    strong_matches = _match_column_pairs(_ENDPOINT_PATTERNS, names) or _match_column_pairs(
        _MIXED_ENDPOINT_PATTERNS, names
    )
    weak_matches = _match_column_pairs(_WEAK_ENDPOINT_PATTERNS, names)
    if len(names) > 1 and re.fullmatch(r"(?i)(.*[a-z_ ])(1\0\1[2]|a\0\1b)", "\0".join(names[:2])):
        weak_matches.append((names[0], names[1]))
    if not (strong_matches or is_header):
        return None
    pairs = list(dict.fromkeys(strong_matches + weak_matches))
    standard_matches = _match_column_pairs([("source", "target")], names)
    if len(standard_matches) == 1 and all(
        names.index(standard_matches[0][0]) <= names.index(s) for s, _ in pairs
    ):
        return standard_matches[0]
    if len(pairs) > 1:
        choices = " or ".join(f"{source!r} and {target!r}" for source, target in pairs[:2])
        raise InputError(f"the endpoint columns may be {choices}; rename the other columns")
    return pairs[0] if pairs else (names[0], names[1]) if len(names) == 2 else None


def list_endpoint_candidates(names: Sequence[str]) -> list[str]:
    """Return the names that occur in some pair of endpoint names, such as source and target."""
    pairs = _match_column_pairs(_MIXED_ENDPOINT_PATTERNS, names)
    return list(dict.fromkeys(name for pair in pairs for name in pair))


def _match_column_pairs(
    patterns: Sequence[tuple[str, str]], names: Sequence[str]
) -> list[tuple[str, str]]:
    """Return every (source, target) pair of `names` that matches a pair of `patterns`."""
    return [
        pair
        for source, target in patterns
        for pair in product(match_columns(source, names), match_columns(target, names))
    ]
