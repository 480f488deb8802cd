"""Recognition of the table columns that identify rows, and so are neither features nor targets."""

import re

import numpy as np

from wlkit.graphs import Labels
from wlkit.runtime.kernels import Array

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\d_]+")
_SUBJECT = (
    "(mol|molecule|molecular|compound|cmpd|chemical|substance|drug|ligand|graph|row|record|entry"
    "|serial|unnamed|cas|iupac|common|generic|preferred|pubchem|chembl|zinc|drugbank|standard"
    "|std|inchi)"
)
_IDENTIFIER = "(ids?|identifier|uuid|guid|[cs]id|idx|index|names?|title|key|synonyms?)"
_ROW_IDENTIFIER = re.compile(rf"{_SUBJECT}*({_IDENTIFIER}|no|nr|num|number|rn|regno)?")
_ANY_IDENTIFIER = re.compile(_IDENTIFIER)
_MIN_UNIQUE_TEXT_ROWS = 20  # in a smaller table, a categorical column may have no repeated value


def is_identifier(name: str, values: Array) -> bool:
    """Return whether the column `name` names or numbers its rows.

    It does if it is the row's own id or name, such as `mol_id`; if it is another id or name whose
    values rarely repeat, unlike a `Target Name` that many rows share; or if it is a row counter or
    unique text.
    """
    words = [word.casefold() for word in _WORD.findall(name)]
    if words and _ROW_IDENTIFIER.fullmatch("".join(words)):
        return True
    if values.ndim != 1:
        return False
    is_numeric = values.dtype.kind in "biuf"
    if is_numeric and (values[np.isfinite(values)] % 1).any():  # such as `refractive index`
        return False
    distinct_count = len(np.unique(Labels.from_values(values).codes))
    if words and _ANY_IDENTIFIER.fullmatch(words[-1]) and not (is_numeric and words[-1] == "index"):
        return 2 * distinct_count > len(values)
    if is_numeric:
        return _is_row_counter(values)
    return distinct_count == len(values) >= _MIN_UNIQUE_TEXT_ROWS


def _is_row_counter(values: Array) -> bool:
    """Return whether `values` count up from 0 or 1. Up to half of the rows may be absent."""
    return bool(
        len(values) > 2
        and values[0] in (0, 1)
        and (values[1:] > values[:-1]).all()
        and values[-1] < 2 * len(values)
    )
