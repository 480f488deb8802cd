"""The built-in tests between 1-WL and 2-FWL, weakest first (Zhang et al. 2023)."""

from wlkit.wl.variants.colors import Colors
from wlkit.wl.variants.marked import MarkedWL
from wlkit.wl.variants.nodes import NodeTest
from wlkit.wl.variants.pairs import PairTest

_SWL = Colors("uw", near="v")
_PSWL = _SWL, Colors("vv")
_LFWL = Colors("uw", "wv", near="v")
_ATOMIC_TYPE = "ends", "edges"

BUILTIN_VARIANTS = (
    NodeTest("triangle-wl", start="cycles:3", refines="1-wl"),
    NodeTest("distance-wl", Colors("w", by=["distance", "edges"]), refines="1-wl"),
    NodeTest("resistance-wl", Colors("w", by=["resistance", "edges"]), refines="1-wl"),
    NodeTest(
        "gd-wl",
        Colors("w", by=["distance", "resistance", "edges"]),
        refines=["distance-wl", "resistance-wl"],
    ),
    MarkedWL("marked-wl", _SWL, refines=["swl-vs"]),
    MarkedWL("swl-vs", _SWL, refines=["1-wl", "marked-wl"]),
    PairTest("swl-sv", _SWL, pool="sv", refines="swl-vs"),
    PairTest("pswl-vs", _PSWL, refines=["swl-vs", "gd-wl"]),
    PairTest("pswl-sv", _PSWL, pool="sv", refines=["swl-sv", "pswl-vs"]),
    PairTest("gswl", [_SWL, Colors("wv")], refines="pswl-sv"),
    PairTest("sswl", [_SWL, Colors("wv", near="u")], refines="gswl"),
    PairTest("lfwl", _LFWL, start=_ATOMIC_TYPE, refines=["pswl-vs", "triangle-wl"]),
    PairTest(
        "slfwl", [_LFWL, Colors("uw", "wv", near="u")], start=_ATOMIC_TYPE, refines=["sswl", "lfwl"]
    ),
)
