"""Define technical terms on an HTML page, each in the first section that uses it."""

import re
from collections.abc import Iterable, Iterator

from wlkit.report.blocks import Block, Heading, Summary, Table, Text

# term -> (regular expression that finds it in lower-case text, definition)
_TERMS = {
    "1-WL": (
        r"\b1-wl\b",
        "Colour refinement. Each round recolours a node by its colour and the multiset of its "
        "neighbours' colours. It is an upper bound on what message passing can separate.",
    ),
    "k-FWL": (
        r"\b\d-fwl\b",
        "The folklore WL test: colour refinement on k-tuples of nodes, as strong as (k + 1)-WL.",
    ),
    "separated": (r"\bseparated\b", "wlkit found weights under which the two outputs differ."),
    "× noise": (r"× noise", "The outputs' difference, as a multiple of the rounding error."),
    "collapsed": (r"\bcollapsed\b", "The model gives both items of the pair the same output."),
    "proved": (r"\bproved\b", "The result holds for all weights, not only for sampled ones."),
    "flagged": (r"\bflagged\b", "The model collapses a pair that 1-WL separates."),
    "inconclusive": (r"\binconclusive\b|\bunsure\b", "The evidence supports neither verdict."),
    "sound": (
        r"\b(un)?sound(ness)?\b",
        "The model is finite, deterministic and permutation invariant, and a graph's output does "
        "not depend on the other graphs in its batch.",
    ),
    "weight sample": (r"\bweight samples?\b", "One setting of all of the model's weights."),
    "finite-field evaluation": (
        r"\bfinite-field\b",
        "A run of the model modulo a large prime, with random weights. Outputs that are equal "
        "there are equal for all weights.",
    ),
    "readout": (r"\breadout\b", "The step that pools a graph's node embeddings into one vector."),
    "aggregator": (
        r"\baggregator\b",
        "The function that combines the messages of a node's neighbours: sum, mean or max.",
    ),
    "ceiling": (
        r"\bceiling\b",
        "An upper bound on the score for all weights: indistinguishable items get one prediction.",
    ),
    "floor": (r"\bfloor\b", "A lower bound on the error for all weights."),
    "conflict": (r"\bconflicts?\b", "Items with different targets that a test cannot separate."),
    "isomorphic": (r"\bisomorphic\b", "The graphs are equal up to a permutation of the nodes."),
    "graph6": (r"\bgraph6\b", "A format with one graph per line. wlkit reads it from .g6 files."),
    "support": (r"\bsupport\b", "One of the matrices by which a layer mixes the nodes' signals."),
    "gain": (
        r"\bgain of each\b",
        "The factor by which a support scales a signal of one frequency, which is an eigenvalue "
        "of the normalised Laplacian.",
    ),
    "Dirichlet energy": (
        r"\bdirichlet\b",
        "How much a signal differs between neighbours. Near 0, node embeddings are nearly equal.",
    ),
}


def iter_new_terms(sections: Iterable[list[Block]]) -> Iterator[dict[str, str]]:
    """Yield, for each section, the definitions of the terms that no earlier section used."""
    remaining = dict(_TERMS)
    for section in sections:
        text = " ".join(text for block in section for text in _list_texts(block)).lower()
        used = [term for term, (pattern, _) in remaining.items() if re.search(pattern, text)]
        yield {term: remaining.pop(term)[1] for term in used}


def _list_texts(block: Block) -> list[str]:
    """Return the strings of `block` that are searched for terms."""
    match block:
        case Heading(text, subtitle):
            return [text, subtitle]
        case Text(text):
            return [text]
        case Table(columns):
            return [*columns, *(cell.text for row in block.cells for cell in row)]
        case Summary(blocks):
            return [text for child in blocks for text in _list_texts(child)]
    return []
