"""HTML pages work in a browser, and every output format escapes user-supplied text."""

import csv
import io
from functools import cache

import networkx as nx
import pytest

import wlkit
from graph_zoo.basic import colored

UNSAFE_TEXT = "=<script>alert(1)</script>$_{&|\x1b[2J"
RESULT_BUILDERS = {
    "compare": lambda: wlkit.compare("xu-3c", models={UNSAFE_TEXT: "sage-max"}),
    "large": lambda: wlkit.compare(nx.path_graph(3000), nx.star_graph(2999), "none"),
    "suite": lambda: wlkit.suite(["small:4", "csl"], {UNSAFE_TEXT: "gcn"}),
    "check": lambda: wlkit.check("gin-0"),
    "audit": lambda: wlkit.audit("hubs"),
    "train": lambda: wlkit.cross_validate(
        "hubs", {UNSAFE_TEXT: "gin"}, epochs=2, folds=2, hidden=4
    ),
    "spectrum": lambda: wlkit.spectrum(models={UNSAFE_TEXT: "gat", "gcn": "gcn"}),
}


@cache
def get_result(kind):
    return RESULT_BUILDERS[kind]()


def test_the_round_controls_update_colours_and_histogram(open_report):
    a = nx.relabel_nodes(colored(nx.path_graph(5), [UNSAFE_TEXT] * 5), {0: "<script>"})
    page = open_report(wlkit.compare(a, colored(nx.star_graph(4), [UNSAFE_TEXT] * 5), "gat"))

    def read_state():
        colors = page.locator(".graph .color").all_text_contents()
        return (
            page.locator("output:visible").inner_text(),
            len(set(colors)),
            page.locator(".differs:visible").count(),
        )

    assert read_state() == ("1-WL round 1, the first to separate", 3, 3)
    page.get_by_label("Previous round").click()
    assert read_state() == ("1-WL round 0", 1, 0)
    page.get_by_label("Round", exact=True).fill("2")
    assert read_state() == ("1-WL round 2", 5, 5)
    assert page.locator(".name").first.text_content() == "<script>: L1"
    assert page.locator(".pair dd").text_content().startswith("=<script>")


def test_a_model_view_shows_its_colours_and_confused_nodes(open_report):
    page = open_report(wlkit.compare("star-vs-path", models="gin,gat,sage-max"))
    for model, colors, rings in (("gin", 5, 0), ("gat", 1, 2), ("sage-max", 1, 2)):
        page.get_by_role("combobox").select_option(label=model)
        assert len(set(page.locator(".graph .color").all_text_contents())) == colors
        assert page.locator(".ring:visible").count() == rings
        assert page.locator(".tree:visible").count() == rings
        assert ("Fix: a sum" in page.locator(".view:visible").inner_text()) == bool(rings)


def test_a_pattern_is_marked_and_names_and_zoom_can_be_changed(open_report):
    page = open_report(wlkit.compare("shrikhande-vs-rook", models="none", wl="3-fwl"))
    assert "none against 8 copies of the 4-clique" in page.locator(".view:visible").inner_text()
    assert page.locator(".graph .marked > .edge").count() == 6
    page.get_by_role("combobox").select_option(label="1-WL")
    assert page.locator(".graph .marked").count() == 0
    assert page.locator(".name:visible").count() == 32
    page.get_by_label("Names").uncheck()
    assert page.locator(".name:visible").count() == 0
    initial_width = page.locator(".graph").first.bounding_box()["width"]
    page.get_by_label("Zoom").fill("2")
    assert page.locator(".graph").first.bounding_box()["width"] == pytest.approx(
        2 * initial_width, 0.01
    )
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_the_summary_is_first_on_a_page_and_last_in_a_terminal(open_report):
    result = wlkit.compare(models="none")
    assert str(result).splitlines()[-1].split() == ["control", "no"]
    page = open_report(result)
    links = page.locator("table").first.locator("a").all()
    assert [link.inner_text() for link in links] == [pair.name for pair in result.pairs]
    for link in links:
        assert page.locator(link.get_attribute("href")).inner_text().startswith(link.inner_text())


def test_a_page_has_a_title_a_dark_style_and_its_terms(open_report):
    page = open_report(get_result("compare"))
    assert page.title() == "xu-3c · wlkit compare"
    assert {"1-WL", "collapsed", "proved"} <= set(page.locator("dt").all_text_contents())
    page.emulate_media(color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(26, 26, 26)"


def test_a_long_name_and_a_source_line_are_not_wrapped(tmp_path):
    name = "experiments/ablations/model.py:build"
    line = "return self.convolution(x, edge_index)  # wider than the column of reasons"
    (tmp_path / "net.py").write_text(
        "import torch, torch_geometric\n"
        "class Net(torch.nn.Module):\n"
        "    def __init__(self, width):\n"
        "        super().__init__()\n"
        "        self.convolution = torch_geometric.nn.SAGEConv(width, 4)\n"
        f"    def forward(self, x, edge_index):\n        {line}\n"
    )
    result = wlkit.compare("c4-vs-k4", models={name: f"{tmp_path / 'net.py'}:Net"})
    assert {name, line} <= {text.strip() for text in str(result).splitlines()}
    assert f"<code>{line}</code>" in result.to_html()


@pytest.mark.parametrize("kind", RESULT_BUILDERS)
def test_every_page_is_self_contained_and_fits_a_narrow_viewport(open_report, kind):
    page = open_report(get_result(kind))
    assert page.locator("script").count() == 1
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
    assert page.locator(".histogram" if kind == "large" else "svg").count() > 0
    assert len(page.content()) < 500_000


@pytest.mark.parametrize("kind", RESULT_BUILDERS)
def test_user_text_is_escaped_in_every_format(kind, tmp_path):
    result = get_result(kind)
    # The code in a check report is not wrapped.
    assert max(map(len, str(result).splitlines())) <= 80 or kind == "check"
    assert "\x1b" not in str(result)
    cells = [cell for row in csv.reader(io.StringIO(result.to_table("csv"))) for cell in row]
    assert not any(cell.startswith("=") for cell in cells)
    assert (
        "<script>"
        not in result.to_table("markdown") + result.to_table("latex") + result._repr_html_()
    )
    for name, signature in (("a.svg", b"<?xml"), ("a.pdf", b"%PDF"), ("a.png", b"\x89PNG")):
        result.save(tmp_path / name)
        assert (tmp_path / name).read_bytes().startswith(signature)


def test_the_main_table_is_exported_in_each_format():
    result = wlkit.suite("small:6", "none")
    assert result.to_table("csv") == ",told apart,not\n1-WL,12086,4\n"
    assert result.to_table("markdown").splitlines()[2] == "| 1-WL | 12,086 | 4 |"
    assert r"1-WL & 12,086 & 4 \\" in result.to_table("latex")
