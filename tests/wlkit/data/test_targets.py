import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import Data

import wlkit
from wlkit.data.targets import build_task, build_task_from_classes, infer_target_names
from wlkit.graphs.columns import column_to_array

NAN = float("nan")


@pytest.mark.parametrize(
    ("columns", "task", "kind", "values"),
    [
        ({"a": ["x", None, "y"]}, None, "classification", ["x", None, "y"]),
        ({"a": ["none", "mild", ""]}, None, "classification", ["none", "mild", None]),
        ({"a": [1.0, NAN, -1.0]}, None, "classification", [1, None, -1]),
        ({"label": [0, 1, 2]}, None, "classification", [0, 1, 2]),
        ({"a": [0.5, "NA", 2]}, None, "regression", [0.5, None, 2]),
        ({"a": [0, 1, 7]}, "regression", "regression", [0, 1, 7]),
        ({"a": [0.5, 1.5]}, "classification", "classification", [0.5, 1.5]),
        ({"a": [0, 1], "b": [None, 1]}, None, "multitask", [(0, None), (1, 1)]),
        ({"y": torch.tensor([[-1, NAN], [1, 1]])}, None, "multitask", [(0, None), (1, 1)]),
        ({"y": [[0.5, None], [1, 2.5]]}, None, "multitask", [(0.5, None), (1, 2.5)]),
        ({"y": np.array([[0.5], [1]])}, None, "regression", [0.5, 1]),
        ({"y": pd.Series([1, None, 0], dtype="Int64")}, None, "classification", [1, None, 0]),
        ({"y": pd.DataFrame({"a": [0, 1], "b": [1, 1]})}, None, "multitask", [(0, 1), (1, 1)]),
    ],
)
def test_task_kind_is_inferred_from_values(columns, task, kind, values):
    inferred = build_task(columns, task)
    assert (inferred.kind, inferred.get_target_values(np.arange(len(values)))) == (kind, values)


@pytest.mark.parametrize(
    ("columns", "task", "message"),
    [
        ({"rings": [0, 1, 2]}, None, "If they are classes"),
        ({"label": list(range(500))}, None, "500 distinct integers"),
        ({"a": [*np.arange(30) / 7, ">10"]}, None, "text such as '>10'"),
        ({"a": [0, 1, 2], "b": [0, 1, 1]}, None, "not all targets are binary"),
        ({"a": [0, 1], "b": [0, 1]}, "classification", "needs exactly one target"),
        ({"a": ["x", "y"]}, "regression", "it holds 'x'"),
        ({"a": [0.5, np.inf]}, None, "infinite"),
        ({"a": [[0, 1], [1]]}, None, "of equal length"),
        ({"a": [0, 1]}, "regresion", "Did you mean 'regression'"),
    ],
)
def test_ambiguous_or_invalid_targets_are_rejected(columns, task, message):
    with pytest.raises(wlkit.InputError, match=message):
        build_task(columns, task)


def test_numeric_rows_are_never_classes():
    assert build_task_from_classes(np.eye(3), None).kind == "multitask"
    assert build_task_from_classes([("a", 1), ("b", 2)], None).classes == (("a", 1), ("b", 2))
    assert len(build_task_from_classes(range(500), None).classes) == 500


def test_node_targets_are_rejected_at_graph_level():
    graph = Data(edge_index=torch.tensor([[0, 1], [1, 0]]), y=torch.tensor([0, 1, 2]), num_nodes=3)
    with pytest.raises(wlkit.InputError, match="level='node'"):
        wlkit.audit(graph)


def test_target_is_removed_from_node_features():
    graph = nx.cycle_graph(4)
    nx.set_node_attributes(graph, dict(enumerate("aabb")), "label")
    assert wlkit.audit(graph, level="node", target="label", node_attr="label").limit["1-wl"] == 0.5


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (["1.10", "1.35", "-1.94", "#DIV/0!"], [], "spreadsheet error '#DIV/0!'"),
        (["0", "1", "1", "#VALUE!"], ["--task", "classification"], "error '#VALUE!'"),
        (["a", "b", "a", "Err:502"], [], "error 'Err:502'"),
        (["1.10", "n.d.", "n.d.", "n.d."], [], "text such as 'n.d.'"),
        (["100", "250", "30", ">10000"], [], "text such as '>10000'"),
        (["1.5 nM", "2.5 nM", "0.1 nM", "3.5 nM"], [], "text such as '1.5 nM'"),
    ],
)
def test_an_invalid_cell_does_not_turn_numbers_into_classes(cli, tmp_path, cells, options, message):
    (path := tmp_path / "a.csv").write_text("smiles,y\n" + "".join(f"CO,{x}\n" for x in cells))
    assert message in cli("audit", path, "--target", "y", *options, status=2).stderr


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"melting_point": [273, 159, 279, 90]}, ["melting_point"]),
        ({"melting_point": [273, 159, 279, 90], "weight": [18.0, 46.1, 78.1, 16.0]}, []),
        ({"y": [1.5, 2.5, 0.5, "#REF!"], "weight": [18.0, 46.1, 78.1, 16.0]}, []),
        ({"n": [1, 2, 4, 5], "CID": [702, 241, 962, 297], "y": [0, 1, 1, 0]}, ["y"]),
    ],
)
def test_only_identifiers_are_excluded_from_inferred_targets(columns, expected):
    assert infer_target_names({k: column_to_array(v) for k, v in columns.items()}) == expected
