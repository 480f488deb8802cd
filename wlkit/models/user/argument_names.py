"""The argument names whose meaning wlkit knows."""

import re

from wlkit.data.features import EDGE_INPUT_NAMES, LINK_INPUT, NODE_INPUT_NAMES
from wlkit.models.input_schema import POSITION_INPUT

STRUCTURAL_INPUTS = (
    "data",
    "edge_index",
    "batch",
    "ptr",
    "num_graphs",
    "num_nodes",
    "adj",
    "mask",
    "pairs",
)
_KNOWN_INPUTS = (
    *STRUCTURAL_INPUTS,
    *NODE_INPUT_NAMES,
    *EDGE_INPUT_NAMES,
    POSITION_INPUT,
    LINK_INPUT,
)
_ALIAS_PATTERNS = {
    "x": r"X|(node_)?feat(ure)?s?|node_attrs?",
    "z": r"atomic_num(ber)?s",
    "edge_index": r"edges|ei|edge_(idx|indices|list)",
    "edge_attr": r"e|ea|e_?feats?|edge_(attrs|attributes?|feat(ure)?s?)",
    "edge_weight": r"ew|edge_weights",
    "edge_type": r"etypes?|edge_types",
    "batch": r"b|(batch|graph)_(index|idx|indices|ids?|vec(tor)?|indicator)|node_batch",
    "num_graphs": r"batch_size",
    "adj": r"[Aa]|adjs|adj_t|adjacency|adj(acency)?_mat(rix)?",
    "mask": r"node_mask",
    POSITION_INPUT: r"positions?|coors|coords?|coordinates|xyz",
    LINK_INPUT: r"(target|candidate|query)_(edge|link)_index|link_index",
}
# The arguments of models on hypergraphs, and on simplicial or cell complexes.
_HIGHER_ORDER_PATTERN = re.compile(
    r"hyperedge_index|hg|.*(incidence|boundary_(index|matrix)|cochain).*"
    r"|(laplacian|adjacency)_(\d|up|down).*|(up|down|upper|lower)_(laplacian|index).*"
)


def resolve_alias(name: str) -> str:
    """Return PyG's name for the argument `name`, such as "x" for "features" or "x_dict"."""
    name = name.removesuffix("_dict")
    matches = (key for key, pattern in _ALIAS_PATTERNS.items() if re.fullmatch(pattern, name))
    return next(matches, name)


def is_known_input(name: str) -> bool:
    return resolve_alias(name) in _KNOWN_INPUTS


def is_higher_order_input(name: str) -> bool:
    """Return whether `name` is an input that only a hypergraph or a complex has."""
    return bool(_HIGHER_ORDER_PATTERN.fullmatch(name))
