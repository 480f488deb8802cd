"""Drawings have no overlaps, and show graphs and molecules faithfully."""

import json
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

import wlkit
from graph_zoo import PAIRS
from graph_zoo.basic import colored
from wlkit.report.labels import DrawingLabels
from wlkit.report.palette import get_fill_color
from wlkit.report.scene import build_scenes

OVERLAPS = Path(__file__).with_name("overlaps.js").read_text()
FIREFOX_SETTINGS = {
    "browser.dom.window.dump.enabled": True,
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
}


def build_sparse_graph(seed):
    """Build a random graph with long names; some have directions, loops and parallel edges."""
    rng = np.random.default_rng(seed)
    node_count = int(rng.integers(8, 41))
    graph = nx.empty_graph(node_count, (nx.Graph, nx.MultiGraph, nx.MultiDiGraph)[seed % 3])
    for u, v in rng.integers(
        node_count, size=(int(node_count * rng.uniform(0.8, 1.8)), 2)
    ).tolist():
        graph.add_edge(u, v, kind=str(rng.choice(["a", "double", "a very long label"])))
    return nx.relabel_nodes(graph, lambda node: f"{'Wm'[node % 2] * (node % 9)} node {node}")


@pytest.fixture(scope="module")
def many_pairs():
    """Return one comparison with many pairs that are hard to lay out."""
    small_pairs = [name for name, pair in PAIRS.items() if max(map(len, pair.build())) <= 40]
    results = [wlkit.compare(name, models="none") for name in small_pairs]
    for seed in range(12):
        kind = "kind" if seed % 3 else None
        results.append(
            wlkit.compare(
                build_sparse_graph(seed), build_sparse_graph(seed + 30), "none", edge_attr=kind
            )
        )
    results.append(wlkit.compare(nx.path_graph(40), nx.star_graph(39), "none"))
    results.append(wlkit.compare("smiles:C12C3C4C1C5C2C3C45", "smiles:C1C2CC3CC1CC(C2)C3", "none"))
    return replace(results[0], pairs=tuple(result.pairs[0] for result in results))


@pytest.fixture(scope="module")
def many_pairs_html(many_pairs):
    return many_pairs.to_html()


def test_nothing_overlaps_in_chromium(open_report, many_pairs, many_pairs_html):
    page = open_report(many_pairs_html)
    assert "omitted for lack of space" not in page.content()
    overlaps = page.evaluate(OVERLAPS)
    assert (overlaps["faults"], overlaps["drawings"]) == ([], 2 * len(many_pairs.pairs))


def test_nothing_overlaps_in_firefox(many_pairs, many_pairs_html, tmp_path):
    firefox = shutil.which("firefox-esr") or shutil.which("firefox") or pytest.skip("no Firefox")
    script = (
        f"dump('overlaps: ' + JSON.stringify(({OVERLAPS})()) + '\\n'); document.body.hidden = true"
    )
    page = tmp_path / "report.html"
    page.write_text(f"{many_pairs_html}<script>{script}</script>")
    (tmp_path / "user.js").write_text(
        "".join(f'user_pref("{k}", {json.dumps(v)});\n' for k, v in FIREFOX_SETTINGS.items())
    )
    command = [firefox, "--headless", "--profile", tmp_path, "--screenshot", page.as_uri()]
    process = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, timeout=180)
    overlaps = json.loads(re.search("overlaps: (.*)", process.stdout)[1])
    assert (overlaps["faults"], overlaps["drawings"]) == ([], 2 * len(many_pairs.pairs))


def test_the_overlap_check_can_fail(open_report):
    page = open_report(wlkit.compare("star-vs-path", models="none"))
    page.evaluate("""() => {
        const [a, b] = document.querySelectorAll('.graph .name');
        for (const axis of 'xy') a.setAttribute(axis, b.getAttribute(axis));
        const edge = document.querySelector('.graph .edge');
        const middle = edge.getPointAtLength(edge.getTotalLength() / 2);
        document.querySelectorAll('.node')[4].transform.baseVal[0].setTranslate(middle.x, middle.y);
    }""")
    faults = page.evaluate(OVERLAPS)["faults"]
    assert {"1 covers 0", "the edge 0-1 passes under a node"} <= set(faults)


def build_pair_scenes(*pair, **options):
    picture = wlkit.compare(*pair, models="none", **options).pairs[0].picture()
    return build_scenes(picture.pair, picture.alignment, DrawingLabels.from_pair(picture.pair))


def collect_segments(scene):
    """Return the set of the endpoint positions of each edge."""
    return {frozenset(map(tuple, edge.curve[::2].round(3))) for edge in scene.edges}


@pytest.mark.parametrize("seed", range(3))
def test_nearly_identical_graphs_share_a_layout_under_permutation(seed):
    a = nx.connected_watts_strogatz_graph(20, 4, 0.3, seed=seed)
    b = nx.empty_graph(20)
    permutation = np.random.default_rng(seed).permutation(20).tolist()
    b.add_edges_from((permutation[u], permutation[v]) for u, v in list(a.edges)[1:])
    first, second = map(collect_segments, build_pair_scenes(a, b))
    assert len(first & second) >= 0.85 * len(first)


def test_isomorphic_graphs_get_equal_layouts():
    first, second = map(collect_segments, build_pair_scenes("control"))
    assert first == second


def test_a_long_path_is_folded():
    width, height = np.ptp(build_pair_scenes(nx.path_graph(40), nx.path_graph(2))[0].bounds, axis=0)
    assert height < width < 800


def test_labels_with_a_common_prefix_get_distinct_abbreviations():
    a, b = (nx.Graph([(0, 1, {"kind": "x" * 5000 + end})]) for end in "ab")
    captions = [scene.edges[0].caption for scene in build_pair_scenes(a, b, edge_attr="kind")]
    assert captions == ["E1", "E2"]
    result = wlkit.compare(a, b, "gin,mlp", edge_attr="kind")
    assert len(str(result)) < 1000
    swapped = wlkit.compare(b, a, "none", edge_attr="kind")
    assert result.pairs[0].wl["1-wl"].witness != swapped.pairs[0].wl["1-wl"].witness


def test_no_fill_repeats():
    assert len({get_fill_color(color) for color in range(128)}) == 128


def test_a_molecule_has_atoms_and_bonds(open_report):
    result = wlkit.compare("smiles:N#CC=O", "smiles:[O-]c1ccccc1", "none")
    page = open_report(result)
    assert "".join(page.locator(".atom tspan:first-child").all_text_contents()) == "NCCOOCCCCCC"
    lines = [page.locator(f".{order} .edge").count() for order in ("triple", "double", "aromatic")]
    assert lines == [3, 2, 12]
    witness = wlkit.compare("smiles:CCO", "smiles:CC[O-]", "none").pairs[0].wl["1-wl"].witness
    assert witness == "1 node labelled OH against none"


@pytest.mark.parametrize(
    "pair", [(nx.Graph(), nx.Graph()), (nx.Graph(), colored(nx.path_graph(1), "A"))]
)
def test_empty_graphs_are_drawn(pair, tmp_path):
    result = wlkit.compare(*pair, "gin", wl="1-wl,2-fwl")
    assert result.to_html().count('class="graph"') == 2
    result.save(tmp_path / "pair.png")
