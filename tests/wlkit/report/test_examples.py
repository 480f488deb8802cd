"""The examples of `suite` and `audit` are drawn_cells, and their commands reproduce them."""

import shlex

import networkx as nx
import pytest

import wlkit
from graph_zoo.basic import colored


def run_replay_command(cli, command):
    (pair,) = cli(*shlex.split(command)[1:], "--json")["pairs"]
    return pair


def test_a_suite_draws_each_cause_and_its_commands_carry_the_options(cli):
    result = wlkit.suite("small:5", "gin,sage-max", layers=1, readout="mean", node_labels=False)
    examples = result.examples()
    flagged = {(name, c) for name, n in result.models.items() for c in n.causes if c != "wl-limit"}
    assert {(example.name, example.cause) for example in examples} == flagged
    for example in examples:
        verdict = run_replay_command(cli, example.command)["models"][example.name]
        assert (verdict["verdict"], verdict["cause"]) == ("collapsed", example.cause)
        assert example.command.endswith("--layers 1 --readout mean")
    assert result.to_html().count('class="graph"') == 2 * len(examples)
    assert all(command in str(result) for command in result.commands.values())
    assert set(result.commands) == {"gin", "sage-max"}


@pytest.mark.parametrize("level", ["node", "link"])
def test_a_command_keeps_the_roots(cli, level):
    for example in wlkit.suite("cycles:7", "none", level=level).examples():
        pair = run_replay_command(cli, example.command)
        assert not pair["wl"]["1-wl"]["distinguishes"]
        assert pair["roots"] == [list(root) for root in example.pair.roots]


def test_a_command_includes_the_files_and_their_read_options(cli, tmp_path):
    files = [tmp_path / f"a graph {index}.graphml" for index in range(3)]
    for file, colors in zip(files, ["AAAA", "AABB", "ABAB"], strict=True):
        nx.write_graphml(nx.Graph(colored(nx.cycle_graph(4), colors)), file)
    (example,) = wlkit.suite(files, "gin-0", node_attr="color").examples()
    assert shlex.split(example.command)[2:6] == [*map(str, files[1:]), "--node-attr", "color"]
    assert run_replay_command(cli, example.command)["models"]["gin-0"]["flagged"]


def test_graphs_in_memory_are_drawn_without_a_command():
    (example,) = wlkit.suite(list(wlkit.read_graphs("c6-vs-2c3")), "none").examples()
    assert example.command is None


def test_an_audit_draws_a_conflict_for_each_bound_below_the_best(cli):
    result = wlkit.audit("hubs", layers=2)
    examples = result.examples()
    drawn_cells = {cell for example in examples for cell in example.alike}
    rows = {name: row for name, row in result.ceiling.items() if "+" not in name}
    assert {cell for cell in drawn_cells if cell[1]} == {
        (name, depth)
        for name, row in rows.items()
        for depth, x in enumerate(row)
        if depth and x < 1
    }
    for example in examples:
        assert example.targets[0] != example.targets[1]
        for name, depth in example.alike:
            (pair,) = wlkit.compare(*example.picture.pair, name, layers=depth).pairs
            assert pair.models[name].verdict == "collapsed"
        (verdict,) = run_replay_command(cli, example.command)["models"].values()
        assert verdict["verdict"] == "collapsed"
    assert result.to_html().count('class="graph"') == 2 * len(examples)


def test_an_audit_reports_the_first_depth_without_conflicts():
    result = wlkit.audit(list(wlkit.read_graphs("paths:3")), [0, 1])
    assert "No targets conflict from 3 rounds on" in " ".join(str(result).split())
    (example,) = result.examples()
    assert [depth for name, depth in example.alike if name == "1-wl"] == [1, 2]
