"""Short, unique display text for labels."""

from functools import partial
from typing import Any

from wlkit.graphs.labels import Labels
from wlkit.graphs.molecule_features import (
    ATOM_COLUMNS_BY_NAMES,
    BOND_COLUMNS_BY_NAMES,
    decode_atom,
    decode_bond_order,
)

MAX_LABEL_LENGTH = 60


def are_atom_labels(labels: Labels | None) -> bool:
    """Return whether `labels` are the atom features that `molecules_to_edges` produces."""
    return (
        labels is not None
        and labels.names in ATOM_COLUMNS_BY_NAMES
        and labels.numeric_rows is not None
    )


def are_bond_labels(labels: Labels | None) -> bool:
    """Return whether `labels` are the bond features that `molecules_to_edges` produces."""
    return (
        labels is not None
        and labels.names in BOND_COLUMNS_BY_NAMES
        and labels.numeric_rows is not None
    )


def format_label(labels: Labels, code: int) -> str:
    """Format `labels.values[code]`.

    A long label is truncated, and a hash suffix keeps it unique.
    """
    if are_atom_labels(labels) or are_bond_labels(labels):
        return _format_chemical_label(labels, code)
    text = repr(labels.values[code])
    if len(text) <= MAX_LABEL_LENGTH:
        return text
    return f"{text[: MAX_LABEL_LENGTH - 20]}...#{int(labels.hashes[code]) >> 40:06x}"


def _format_chemical_label(labels: Labels, code: int) -> str:
    """Format an atom or bond, adding the columns in which labels with the same name differ."""
    values: Any = labels.values
    format_name = partial(_format_atom if are_atom_labels(labels) else _format_bond, labels.names)
    label = values[code]
    same_name_values = [value for value in values if format_name(value) == format_name(label)]
    columns = zip(labels.names, label, zip(*same_name_values, strict=True), strict=True)
    details = ", ".join(
        f"{column} {x}" for column, x, column_values in columns if len(set(column_values)) > 1
    )
    return f"{format_name(label)} ({details})" if details else format_name(label)


def _format_bond(names: tuple[str, ...], value: tuple[int, ...]) -> str:
    return f"{decode_bond_order(names, value) or 'other'} bond"


def _format_atom(names: tuple[str, ...], value: tuple[int, ...]) -> str:
    """Format an atom as in SMILES, where an aromatic atom is lower case."""
    from rdkit import Chem

    columns = decode_atom(names, value)
    element = Chem.GetPeriodicTable().GetElementSymbol(columns["GetAtomicNum"])
    hydrogens = {0: "", 1: "H"}.get(columns["GetTotalNumHs"], f"H{columns['GetTotalNumHs']}")
    charge = columns["GetFormalCharge"]
    symbol = element.lower() if columns["GetIsAromatic"] else element
    return f"{symbol}{hydrogens}{charge:+}" if charge else symbol + hydrogens
