"""Conflicts among the rows of a molecule table: duplicates, or only the same features."""

import io

import pandas as pd
import pytest
from rdkit import Chem
from rdkit.Chem import rdDistGeom

import wlkit

TARTARIC_ACIDS = ["OC(=O)[C@H](O)[C@@H](O)C(=O)O", "OC(=O)[C@@H](O)[C@H](O)C(=O)O"]
SOLUTES = """smiles,solvent,peak
c1ccccc1,O,250.5
c1ccccc1,CCO,258.5
CC=O,O,280.5
CC=O,CCO,288.5
"""


def list_conflict_kinds(result):
    return [(conflict.kind, conflict.differ_in) for conflict in result.conflicts]


@pytest.mark.parametrize(
    ("smiles", "options", "differ_in"),
    [
        (TARTARIC_ACIDS, {}, ("stereochemistry",)),
        (["C[C@H](N)O", "C[C@H](N)O |&1:1|"], {}, ("stereochemistry",)),
        (["C[C@H](N)O", "C[C@@H](N)O"], {"node_attr": "atomic_num"}, ("stereochemistry",)),
        (["[13CH3]O", "CO"], {}, ("isotopes",)),
        (["CO", "CN"], {"node_labels": False}, ("smiles",)),
        (["C[C@H](N)O", "O[C@@H](N)C"], {}, ()),
        (["C[C@H](N)O", "[CH3:4][C@H:2]([NH2:1])[OH:3]"], {}, ()),
    ],
)
def test_only_the_same_molecule_is_a_duplicate(smiles, options, differ_in):
    result = wlkit.audit(pd.DataFrame({"smiles": smiles, "y": [0, 1]}), **options)
    assert list_conflict_kinds(result) == [
        ("same-features" if differ_in else "duplicates", differ_in)
    ]
    conclusion = result.conclusions["1-wl"]
    assert (conclusion.reached, conclusion.possible) == (0.5, 1 if differ_in else 0.5)
    assert ("no model can fix" in " ".join(str(result).split())) == (not differ_in)


def test_an_unread_column_is_a_possible_gain(cli, tmp_path):
    (path := tmp_path / "a.csv").write_text(SOLUTES)
    result = cli("audit", path, "--target", "peak", "--models", "gin", "--json")
    assert [(c["kind"], c["differ_in"]) for c in result["conflicts"]] == [
        ("same-features", ["solvent"])
    ] * 2
    for conclusion in result["conclusions"].values():
        assert (conclusion["reached"], conclusion["possible"]) == (4, 0)
        assert (conclusion["merged"], conclusion["same_features"]) == (0, 2)
        gains = [(r["names"], r["gain"]) for r in conclusion["remedies"] if r["gain"]]
        assert gains == [(["solvent"], 4)]
    assert "The features, not expressivity, limit" in cli("audit", path).stdout


@pytest.mark.parametrize(
    ("name", "values", "separates"),
    [
        ("temperature", [280, 300, 320, 340], True),
        ("Target Name", ["A", "B", "A", "B"], True),
        ("refractive index", [1.3, 1.4, 1.5, 1.6], True),
        ("Molecule ChEMBL ID", ["M1", "M2", "M3", "M3"], False),
        ("name", ["ethanol", "alcohol", "methane", "ethane"], False),
        ("sampleID", [70, 12, 9, 31], False),
        ("Unnamed: 0", [3, 1, 0, 2], False),
        ("n", [1, 2, 3, 4], False),
        ("set", ["train", "test", "train", "valid"], False),
        ("weight", [46.069, 46.06900000000001, 16.043, 30.07], False),
        ("original_smiles", ["C(O)C", "CCO", "C", "CC"], False),
    ],
)
def test_identifiers_and_splits_do_not_separate_rows(name, values, separates):
    frame = pd.DataFrame({"smiles": ["CCO", "OCC", "C", "CC"], name: values, "y": [0, 1, 1, 0]})
    assert list_conflict_kinds(wlkit.audit(frame, target="y")) == [
        ("same-features", (name,)) if separates else ("duplicates", ())
    ]


def test_a_target_passed_by_value_does_not_separate_rows():
    frame = pd.read_csv(io.StringIO(SOLUTES)).drop(columns="solvent")
    assert list_conflict_kinds(wlkit.audit(frame, target=frame.peak)) == [("duplicates", ())] * 2


def test_a_column_that_cannot_be_parsed_gets_a_note(tmp_path):
    (path := tmp_path / "a.csv").write_text('smiles,y,price\nCO,0,"1,200"\nOC,1,5\n')
    (note,) = wlkit.audit(path, target="y").notes
    assert "did not compare the column 'price'" in note
    assert "line 2: '1,200' may have a thousands separator" in note


def test_each_conflict_has_its_own_kind():
    smiles = ["C1CCC2CCCCC2C1", "C1CCC(C1)C1CCCC1", *TARTARIC_ACIDS, "CCO", "OCC"]
    result = wlkit.audit(pd.DataFrame({"smiles": smiles, "y": [0, 1] * 3}))
    assert [c.kind for c in result.conflicts] == ["merged", "same-features", "duplicates"]
    conclusion = result.conclusions["1-wl"]
    assert (conclusion.conflicts, conclusion.merged, conclusion.same_features) == (3, 1, 1)
    assert conclusion.possible == 5 / 6


def test_congruent_conformers_differ_in_their_data_items(tmp_path):
    molecule = Chem.AddHs(Chem.MolFromSmiles("CCO"))
    rdDistGeom.EmbedMolecule(molecule, randomSeed=1)
    record = Chem.MolToMolBlock(molecule) + "> <solvent>\n{}\n\n> <y>\n{}\n\n$$$$\n"
    (path := tmp_path / "a.sdf").write_text(record.format("water", 0) + record.format("air", 1))
    result = wlkit.audit(path)
    assert list_conflict_kinds(result) == [("same-features", ("solvent",))]
    assert {conclusion.possible for conclusion in result.conclusions.values()} == {1}
