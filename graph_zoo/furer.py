"""Construct Fürer pairs, which distinguish the tests between 1-WL and 2-FWL.

A base graph is written as a list of edges, each of which is two hexadecimal digits.
"""

import networkx as nx

from graph_zoo.regular import cfi

# Each base graph, and which of the tests from swl-sv to slfwl separate its pair.
PUBLISHED = {
    "01 12 20 13 23 34 45 35 46 56": "all but pswl-vs",
    "01 12 20 03 04 34 37 47 56 67 57": "all but swl-sv",
    "01 12 20 13 23 34 45 53 56 67 75 68 78": "gswl, sswl, lfwl and slfwl",
    "01 02 13 23 24 45 53 46 67 75": "sswl, lfwl and slfwl",
    "01 12 20 13 34 41 24 45 52": "lfwl and slfwl",
    "01 13 35 54 42 20 06 64 17 75": "sswl and slfwl",
    "03 31 17 72 25 50 04 41 18 82 26 60": "none",
    "02 25 57 78 8b be ec c9 97 76 63 30 01 15 8a ae ed d9 04 46": "all but pswl-vs and lfwl",
}
# Found by a search of small bases: the named test separates the pair, and no weaker test does.
_DECISIVE_BASES = (
    "01 12 13",  # 1-wl
    "01 02 12",  # triangle-wl, distance-wl, resistance-wl and swl-vs
    "02 03 12 13",  # the last three
    "02 04 05 13 15 24 25",  # swl-vs, and not gd-wl
    "02 04 05 13 15 24 35",  # swl-sv
    "02 04 05 13 15 24 25 35",  # pswl-vs
    "03 06 08 14 17 25 27 28 36 47 58",  # pswl-vs, and not swl-sv
    "03 06 08 14 17 18 25 27 36 38 47 48 57",  # pswl-sv
    "02 04 05 13 14 15 24 35",  # sswl and lfwl
    "05 07 15 17 26 28 36 38 47 48 56 78",  # slfwl
    "01 02 03 12 13 23",  # 3-fwl
)


def furer_pair(base: str) -> tuple[nx.Graph, nx.Graph]:
    """Return the CFI pair over the base graph whose edges are `base`, such as "01 12 20"."""
    return cfi(nx.Graph([(int(u, 16), int(v, 16)) for u, v in map(tuple, base.split())]))


def furer_ladder() -> list[nx.Graph]:
    """Return all the Fürer pairs as consecutive graphs, the smallest pair first."""
    pairs = sorted(map(furer_pair, [*_DECISIVE_BASES, *PUBLISHED]), key=lambda pair: len(pair[0]))
    return [graph for pair in pairs for graph in pair]
