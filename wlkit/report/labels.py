"""Format the texts of a drawing so that they are short, and distinct for distinct labels."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Self

from rich.cells import cell_len

from wlkit.errors import escape_unprintable
from wlkit.graphs import Graph, Labels
from wlkit.graphs.label_text import format_label
from wlkit.report import chemistry

_MAX_LABEL_WIDTH = 10
_MAX_NAME_WIDTH = 14
_MAX_LEGEND_LENGTH = 400


@dataclass(frozen=True)
class DrawingLabels:
    """The texts of a pair's nodes and arcs. Each list has one entry per node, unless noted."""

    names: list[str]
    node_labels: list[str]
    symbols: list[str]  # an atom's element, such as "O"; empty unless the pair is of molecules
    atoms: list[str]  # an atom's short description, such as "OH"; likewise
    tooltips: list[str]  # the unabbreviated name and label
    arc_labels: list[str]  # one per arc
    legend: dict[str, str]  # abbreviation -> full text

    @classmethod
    def from_pair(cls, pair: Graph) -> Self:
        """Build the texts of `pair`. A molecule shows atoms and bonds in place of labels."""
        names = [escape_unprintable(pair.get_node_name(node)) for node in range(pair.num_nodes)]
        full_labels = _format_labels(pair.node_labels, pair.num_nodes)
        tooltips = [
            f"{n}: {label}" if label else n for n, label in zip(names, full_labels, strict=True)
        ]
        arc_labels = _format_labels(pair.edge_labels, len(pair.sources))
        blank = [""] * pair.num_nodes
        legend: dict[str, str] = {}
        names = _abbreviate(names, _MAX_NAME_WIDTH, "#", legend)
        if chemistry.is_molecule(pair):
            assert pair.node_labels
            atoms = [format_label(pair.node_labels, code) for code in pair.node_labels.codes]
            return cls(
                names,
                blank,
                chemistry.list_element_symbols(pair),
                [atom.partition(" ")[0] for atom in atoms],
                tooltips,
                [""] * len(arc_labels),
                legend,
            )
        node_labels = _abbreviate(full_labels, _MAX_LABEL_WIDTH, "L", legend)
        return cls(
            names,
            node_labels,
            blank,
            blank,
            tooltips,
            _abbreviate(arc_labels, _MAX_LABEL_WIDTH, "E", legend),
            legend,
        )


def _format_labels(labels: Labels | None, count: int) -> list[str]:
    """Return the full text of each of `count` labels; empty strings if `labels` is None."""
    if labels is None:
        return [""] * count
    labels = labels.drop_unused_values()
    texts = [_format_value(value, labels.names) for value in labels.values]
    if len(set(texts)) < len(texts):  # str() conflates values such as 1 and "1"
        texts = list(map(repr, labels.values))
    for code, text in enumerate(texts):
        if len(text) > _MAX_LEGEND_LENGTH:
            texts[code] = f"{text[:_MAX_LEGEND_LENGTH]}… (label {code + 1})"
    return [escape_unprintable(texts[code]) for code in labels.codes]


def _format_value(value: Hashable, columns: tuple[str, ...]) -> str:
    """Format one label, naming each column if it has several."""
    if isinstance(value, tuple) and len(value) == len(columns) > 1:
        return ", ".join(f"{name} {x}" for name, x in zip(columns, value, strict=True))
    return "" if value is None else str(value)


def _abbreviate(texts: list[str], max_width: int, prefix: str, legend: dict[str, str]) -> list[str]:
    """Replace each text wider than `max_width` by an abbreviation such as L1, added to `legend`."""
    long_texts = [text for text in dict.fromkeys(texts) if cell_len(text) > max_width]
    unused_names = (
        f"{prefix}{n}" for n in range(1, 2 * len(texts) + 1) if f"{prefix}{n}" not in texts
    )
    abbreviations = dict(zip(long_texts, unused_names, strict=False))
    legend.update({abbreviation: text for text, abbreviation in abbreviations.items()})
    return [abbreviations.get(text, text) for text in texts]
