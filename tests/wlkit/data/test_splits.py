import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch

import wlkit
from wlkit.data.datasets import load_dataset
from wlkit.data.splits import load_folds
from wlkit.graphs import ReadOptions

PATHS = [nx.path_graph(n) for n in range(1, 7)]


def test_all_split_formats_give_the_same_fold(tmp_path):
    indices = {"train": [0, 1, 4], "val": [2], "test": [3, 5]}
    masks = {f"{name}_mask": np.isin(range(6), split) for name, split in indices.items()}
    graphs = [graph.copy() for graph in PATHS]
    for index, graph in enumerate(graphs):
        graph.graph["split"] = next(name for name, split in indices.items() if index in split)
        graph.graph |= {name: bool(mask[index]) for name, mask in masks.items()}
    (path := tmp_path / "splits.json").write_text(json.dumps(indices))
    dataset = load_dataset(graphs, [0, 1, 0, 1, None, 1], ReadOptions())
    definitions = [
        indices,
        [indices],
        tuple(indices.values()),
        [tuple(indices.values())],
        masks,
        path,
    ]
    definitions += ["split", "masks", {k: torch.tensor(v)[:, None] for k, v in masks.items()}]
    for splits in [*definitions, {name: mask.astype(int) for name, mask in masks.items()}]:
        (fold,) = load_folds(splits, dataset)
        assert [split.tolist() for split in fold] == [[0, 1], [2], [3, 5]]


@pytest.mark.parametrize(
    ("splits", "message"),
    [
        (([0, 1], [1, 2]), "overlap"),
        (([0, 1], [6]), "Are these its splits"),
        (([0, 1], []), "non-empty training and test splits"),
        (([0.5], [1]), "list of integers"),
        (([True, False], [2]), "2 entries of a mask were given for 6"),
        ({"train": [0], "tset": [1]}, "Did you mean 'test'"),
        ([], "no fold"),
        ("masks", "no train_mask"),
        ("scaffold", "no SMILES"),
    ],
)
def test_invalid_splits_error_states_the_cause(splits, message):
    with pytest.raises(wlkit.InputError, match=message):
        wlkit.audit(PATHS, [0, 1] * 3, splits=splits)


def test_only_the_ogb_scaffold_split_keeps_stereochemistry():
    decalins = ["C1CC[C@H]2CCCC[C@@H]2C1", "C1CC[C@H]2CCCC[C@H]2C1"]
    smiles = [*decalins, *(f"{'C' * n}c1cccc[cH:{n}]1" for n in range(1, 9))]
    frame = pd.DataFrame({"smiles": smiles, "y": [0, 1] * 5})
    dataset = load_dataset(frame, None, ReadOptions())
    folds = {name: load_folds(name, dataset)[0] for name in ("scaffold", "ogb-scaffold")}
    assert [split.tolist() for split in folds["scaffold"]] == [list(range(2, 10)), [], [0, 1]]
    assert [split.tolist() for split in folds["ogb-scaffold"]] == [list(range(2, 10)), [1], [0]]
