import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rdkit import Chem
from torch_geometric.utils import from_smiles
from torch_geometric.utils.smiles import x_map

import wlkit
from wlkit.graphs import ReadOptions, molecules
from wlkit.graphs.label_text import format_label
from wlkit.io import load_source
from wlkit.report import chemistry

EDGE_CASE_SMILES = [
    "[2H]C([H])O",
    "[Na+].[Cl-]",
    "[CH3]",
    "F/C=C\\F",
    "N[C@@H](C)C(=O)O",
    "N->[Cu+2]",
    "[13CH4]",
]
PROPERTY_SMILES = [
    *EDGE_CASE_SMILES,
    "CC(C)(O)C=C(C)C",
    "CC=CC(N)O",
    "C/C=C/[C@H](N)[C@@H](O)c1ccccc1",
    "OC(=O)[C@H](O)[C@@H](O)C(=O)O",
    "C[C@H]1CC[C@@H](O)CC1",
    "C[S@@](=O)c1cc[nH]c1",
    "C[C@]12CC[C@H]3[C@@H](CCc4cc(O)ccc43)[C@@H]1CC[C@@H]2O",
]
STORED_FINGERPRINTS = {
    "CCO": "1adb2ecd0c53b5c7fbf4d39ed9a961d7",
    "c1ccccc1": "7364543080d1264213b7a7351a36540a",
    "C[C@H](N)C(=O)O": "c47cd583021d981347d36380b944e85b",
    "C/C=C\\[C@@H](O)c1ccncc1": "4397728fb010b70a0090c2331b3f4921",
    "[2H]O[H]": "a3b5e4e1edc4cf93abf3b098430abe3a",
}


def hash_with_pyg_features(smiles):
    return wlkit.hash_graphs([from_smiles(Chem.CanonSmiles(text)) for text in smiles])


def test_edge_case_features_match_pyg():
    assert wlkit.hash_graphs(
        [wlkit.read_graphs(f"smiles:{text}") for text in EDGE_CASE_SMILES]
    ) == hash_with_pyg_features(EDGE_CASE_SMILES)
    assert wlkit.hash_graphs(
        [Chem.MolFromSmiles(text) for text in EDGE_CASE_SMILES]
    ) == hash_with_pyg_features(EDGE_CASE_SMILES)


def test_bbbp_features_match_pyg(data):
    source = load_source(data / "molecules/bbbp.csv", ReadOptions())
    assert (len(source.graphs), len(source.graphs.remarks[0].locations)) == (2039, 11)
    assert (source.ids[0], source.graph_columns["p_np"].dtype.kind) == ("Propanolol", "i")
    assert source.graphs.node_labels.column_names == tuple(x_map)
    assert wlkit.hash_graphs(source.graphs[::8]) == hash_with_pyg_features(
        source.graph_columns["smiles"][::8]
    )


def test_fingerprint_is_independent_of_smiles_atom_order():
    molecule = Chem.MolFromSmiles("C/C=C/[C@H](N)[C@@H](O)c1ccccc1")
    variants = list(Chem.MolToRandomSmilesVect(molecule, 20, randomSeed=1))
    assert len(set(wlkit.hash_graphs(wlkit.as_graphs(pd.DataFrame({"SMILES": variants}))))) == 1


def test_molecule_table_accepts_a_name_column():
    frame = pd.DataFrame({"name": ["a", "b", "c"], "smiles": ["C", "CC", "CO"], "y": [0, 1, 1]})
    assert wlkit.audit(frame, target="y").graphs == 3


def test_explicit_hydrogens_are_preserved():
    assert wlkit.as_graph(Chem.AddHs(Chem.MolFromSmiles("C"))).num_nodes == 5


def test_invalid_rows_are_reported_and_targets_stay_aligned(tmp_path, capfd):
    (path := tmp_path / "a.csv").write_text("mol,y\nC#N ,1\nC(,2\n\n,3\nCCO,NA\nCC,5.5\n")
    source = load_source(path, ReadOptions(smiles="mol"))
    assert source.graphs.notes == ("skipped 2 lines whose SMILES do not parse: 3, 5",)
    np.testing.assert_equal(source.graph_columns["y"], [1, np.nan, 5.5])
    assert (source.ids.tolist(), source.rows.tolist()) == (["C#N", "CCO", "CC"], [0, 3, 4])
    assert not capfd.readouterr().err


def test_parallel_parsing_preserves_order(monkeypatch):
    frame = pd.DataFrame({"smiles": EDGE_CASE_SMILES * 3})
    serial_hashes = wlkit.hash_graphs(frame)
    for name, value in (("_MIN_PARALLEL_MOLECULES", 4), ("_CHUNK_SIZE", 4), ("THREAD_COUNT", 2)):
        monkeypatch.setattr(molecules, name, value)
    assert wlkit.hash_graphs(frame) == serial_hashes


def test_invalid_smiles_and_missing_rdkit_raise_input_error(monkeypatch):
    with pytest.raises(wlkit.InputError, match="cannot parse the SMILES 'C1'"):
        wlkit.read_graphs("smiles:C1")
    monkeypatch.setitem(sys.modules, "rdkit", None)
    with pytest.raises(wlkit.InputError, match=r"wlkit\[chem\]"):
        wlkit.read_graphs("smiles:C")


@given(st.sampled_from(PROPERTY_SMILES), st.data())
def test_fingerprint_is_independent_of_order_maps_and_format(tmp_path_factory, smiles, data):
    molecule = Chem.MolFromSmiles(smiles)
    atom_count = molecule.GetNumAtoms()
    molecule = Chem.RenumberAtoms(molecule, data.draw(st.permutations(range(atom_count))))
    map_numbers = data.draw(st.lists(st.integers(0, 99), max_size=atom_count))
    for atom, number in zip(molecule.GetAtoms(), map_numbers, strict=False):
        atom.SetAtomMapNum(number)
    (path := tmp_path_factory.mktemp("sdf") / "a.sdf").write_text(Chem.MolToMolBlock(molecule))
    variant = Chem.MolToSmiles(molecule, canonical=False)
    options = {"molecule_features": data.draw(st.sampled_from(["pyg", "ogb"]))}
    graphs = [
        *(wlkit.read_graphs(name, **options) for name in (f"smiles:{variant}", path)),
        wlkit.as_graph(Chem.MolFromSmiles(variant), **options),
    ]
    expected = wlkit.hash_graphs(wlkit.read_graphs(f"smiles:{smiles}", **options))
    assert wlkit.hash_graphs(graphs) == expected * 3


def test_stored_fingerprints_are_unchanged():
    frame = pd.DataFrame({"smiles": list(STORED_FINGERPRINTS)})
    assert wlkit.hash_graphs(frame) == list(STORED_FINGERPRINTS.values())


def test_atom_maps_do_not_give_the_enantiomer():
    smiles = ["C[C@H](N)C(=O)O", "[C@H:1]([C:2]([OH:4])=[O:6])([NH2:3])[CH3:5]", "C[C@@H](N)C(=O)O"]
    plain, mapped, enantiomer = wlkit.hash_graphs(pd.DataFrame({"smiles": smiles}))
    assert plain == mapped != enantiomer


@pytest.mark.parametrize(
    ("smiles", "atoms", "bonds"),
    [  # from `smiles2graph` of OGB 1.3.6
        ("c1ccccc1", {(5, 0, 3, 5, 1, 0, 1, 1, 1)}, {(3, 0, 1)}),
        (
            "F/C=C/F",
            {(8, 0, 1, 5, 0, 0, 2, 0, 0), (5, 0, 3, 5, 1, 0, 1, 0, 0)},
            {(0, 0, 0), (1, 2, 0)},
        ),
        ("*[Na]", {(118, 0, 1, 5, 0, 0, 5, 0, 0), (10, 0, 1, 5, 0, 0, 5, 0, 0)}, {(0, 0, 0)}),
    ],
)
def test_ogb_features_match_ogb(smiles, atoms, bonds):
    graph = wlkit.read_graphs(f"smiles:{smiles}", molecule_features="ogb")
    assert (set(graph.node_labels.values), set(graph.edge_labels.values)) == (atoms, bonds)


def test_both_feature_sets_are_displayed_alike():
    for feature_set in ("pyg", "ogb"):
        graph = wlkit.read_graphs("smiles:[O-]c1ccncc1", molecule_features=feature_set)
        assert chemistry.list_element_symbols(graph) == list("OCCCNCC")
        assert set(chemistry.list_bond_orders(graph)) == {"single", "aromatic"}
        assert format_label(graph.node_labels, graph.node_labels.codes[0]) == "O-1"


def test_a_model_written_for_ogb_runs_on_a_smiles_table(cli, tmp_path):
    (path := tmp_path / "a.csv").write_text("smiles,active\nc1ccccc1,1\nC1CCCCC1,0\nCCO,1\n")
    model = f"{Path(__file__).parents[2] / 'molecule_model.py'}:Model"
    result = cli("audit", path, "--molecule-features", "ogb", "--models", model, "--json")
    assert [bound["ceiling"] for bound in result["models"].values()] == [1]
    assert "Did you mean 'ogb'" in cli("hash", path, "--molecule-features", "OGB", status=2).stderr


def test_a_saved_model_requires_the_features_of_its_training(tmp_path):
    frame = pd.DataFrame({"smiles": ["C" * n + "O" for n in range(1, 9)], "y": [0, 1] * 4})
    splits = {"train": range(6), "test": [6, 7]}
    wlkit.cross_validate(
        frame, splits=splits, epochs=1, molecule_features="ogb", out=tmp_path / "a"
    )
    model = wlkit.load_model(tmp_path / "a")
    assert len(model.predict(frame, molecule_features="ogb")) == 8
    with pytest.raises(wlkit.InputError, match="pass molecule_features='ogb'"):
        model.predict(frame)
