"""Decide whether a table lists molecules or edges. An ambiguous table raises `InputError`."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

from wlkit.errors import InputError, format_option
from wlkit.graphs import headers
from wlkit.graphs.edges import ReadOptions
from wlkit.graphs.smiles import are_likely_smiles, has_smiles_syntax

SAMPLE_ROW_COUNT = 100

type SampleReader = Callable[[str], Sequence[Any]]  # returns the first cells of the named column


def find_smiles_column(
    names: Sequence[str], read_sample: SampleReader, read_options: ReadOptions
) -> str | None:
    """Return the column of a molecule table that holds its SMILES, or None for an edge table.

    A column with "smiles" in its name makes a molecule table, unless an option requests edges.
    """
    endpoints = headers.list_endpoint_candidates(names)
    if requests_edges(read_options, names) and (endpoints or read_options.format == "edgelist"):
        return None
    named_columns = headers.match_columns(headers.SMILES, names)
    candidates = [name for name in named_columns if any(map(_is_molecule, read_sample(name)))]
    if not candidates:
        for name in names:
            if name not in endpoints and are_likely_smiles(read_sample(name)):
                raise _build_ambiguity_error(f"the column {name!r} may hold SMILES", name)
        return None if endpoints else next(iter(named_columns), None)
    column = headers.find_column("smiles", candidates) or candidates[0]
    if len(candidates) > 1 and column.casefold() != "smiles":
        raise _build_ambiguity_error(
            f"the columns {', '.join(map(repr, candidates))} hold SMILES", column
        )
    if len(endpoints) == 2 and set(endpoints) == set(names[:2]):
        sources, targets = (set(read_sample(name)) - {"", None} for name in endpoints)
        if sources & targets:
            raise _build_ambiguity_error(
                f"each row may be an edge between {names[0]!r} and {names[1]!r}, or a molecule",
                column,
            )
    return column


def requests_edges(read_options: ReadOptions, names: Collection[str] = ()) -> bool:
    """Return whether an option applies only to an edge table that has the columns `names`."""
    return bool(
        read_options.format == "edgelist"
        or read_options.nodes is not None
        or read_options.graph_column
        or (read_options.edge_attr and headers.find_column(read_options.edge_attr, list(names)))
    )


def reject_unnamed_smiles(samples: Sequence[Sequence[str]]) -> None:
    """Raise `InputError` if a table without a recognised header may have a column of SMILES.

    `samples` holds the first cells of each column.
    """
    for number, cells in enumerate(samples, 1):
        if not (are_likely_smiles(cells) or are_likely_smiles(cells[1:])):
            continue
        remedies = ["add a header that names it smiles"]
        if cells[0] and not has_smiles_syntax(cells[0]):
            remedies = [f"pass {format_option('smiles', cells[0])} if that is its header"]
        if number == 1:
            remedies.append(f"pass {format_option('format', 'smi')}")
        raise InputError(
            f"column {number} may hold SMILES. For one molecule per row, {', or '.join(remedies)}; "
            "for edges, add a header that names source and target"
        )


def _is_molecule(cell: object) -> bool:
    return has_smiles_syntax(cell) if isinstance(cell, str) else hasattr(cell, "GetAtoms")


def _build_ambiguity_error(reason: str, column: str) -> InputError:
    return InputError(
        f"{reason}. For one molecule per row, pass {format_option('smiles', column)}; for edges, "
        f"name the endpoints source and target, and pass {format_option('format', 'edgelist')}"
    )
