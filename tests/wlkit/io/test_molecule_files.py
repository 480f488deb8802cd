"""Molecule tables, SMILES lists and SDF files, as people save them."""

import numpy as np
import pandas as pd
import pytest
from rdkit import Chem
from rdkit.Chem import rdDistGeom

import wlkit
from wlkit.graphs import ReadOptions
from wlkit.io import load_source

SMILES = ["CC(=O)O", "c1ccccc1", "CC#N"]
CHEMBL_ROWS = [
    ["Molecule ChEMBL ID", "Smiles", "Standard Value", "Target Name", "Source ID"],
    *([f"M{i}", text, f"{i}.5", "Kinase A", "1"] for i, text in enumerate(SMILES)),
]


@pytest.fixture
def load_text(tmp_path):
    def write_and_load(name, text, **options):
        (path := tmp_path / name).write_bytes(text.encode())
        return load_source(path, ReadOptions(**options))

    return write_and_load


def hash_smiles(smiles):
    return wlkit.hash_graphs(pd.DataFrame({"smiles": smiles}))


def format_record(molecule, title="", **items):
    molecule = Chem.MolFromSmiles(molecule) if isinstance(molecule, str) else molecule
    data = "".join(f">  <{key}>  (1)\n{value}\n\n" for key, value in items.items())
    return f"{title}{Chem.MolToMolBlock(molecule)}{data}$$$$\n"


def embed_molecule(smiles):
    molecule = Chem.AddHs(Chem.MolFromSmiles(smiles))
    rdDistGeom.EmbedMolecule(molecule, randomSeed=1)
    return molecule


@pytest.mark.parametrize("delimiter", [",", ";", "\t", "|"])
@pytest.mark.parametrize("title", ["", "SMILES from ChEMBL to share\n\n", "Exported smiles,,,,\n"])
@pytest.mark.parametrize(
    ("column", "newline"), [("Smiles", "\n"), ("CANONICAL_SMILES", "\r\n"), ("Drug smiles", "\r")]
)
def test_a_smiles_column_outranks_endpoint_names(load_text, delimiter, title, column, newline):
    text = "\n".join(map(delimiter.join, CHEMBL_ROWS)).replace("Smiles", column)
    source = load_text("a.csv", (title + text).replace("\n", newline))
    assert wlkit.hash_graphs(source.graphs) == hash_smiles(SMILES)
    assert source.graph_columns["Standard Value"].tolist() == [0.5, 1.5, 2.5]
    assert source.ids.tolist() == ["M0", "M1", "M2"]


def test_a_data_frame_is_classified_like_a_file():
    frame = pd.DataFrame(CHEMBL_ROWS[1:], columns=CHEMBL_ROWS[0])
    assert wlkit.hash_graphs(frame) == hash_smiles(SMILES)
    with pytest.raises(wlkit.InputError, match="smiles='Drug'"):
        wlkit.hash_graphs(frame.rename(columns={"Smiles": "Drug"}))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "Drug_ID,Drug,Y\nd1,CC(=O)O,1\nd2,c1ccncc1,0\nd3,CCOC,1\n", "--smiles Drug"),
        ("a.csv", "mol,y\nCCO,1\nCCN,0\n", "--smiles mol"),
        ("a.csv", "Drug,Source ID,Target Name\nCCO,1,A\nCCN,1,B\n", "--smiles Drug"),
        ("a.txt", "CC(=O)O acid\nc1ccccc1 benzene\nCCO ethanol\nCC#N nitrile\n", "--format smi"),
        ("a.txt", "CCO\nCCN\n", "--format smi"),
        ("a.csv", "CCO,1\nCCN,0\n", "--format smi"),
        ("a.csv", "d1,CCO\nd2,CCN\nd3,CCC\n", "column 2 may hold SMILES"),
        ("a.csv", "solute_smiles,solvent_smiles\nCCO,O\n", "--smiles solute_smiles"),
        ("a.csv", "source,target,smiles\na,b,CCO\nb,c,CCN\n", "--format edgelist"),
    ],
)
def test_a_table_of_either_kind_is_rejected(cli, tmp_path, name, text, message):
    (path := tmp_path / name).write_text(text)
    assert message in cli("hash", path, status=2).stderr


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("source,target,smiles\na,b,CCO\nb,c,CCN\n", {"format": "edgelist"}),
        ("source,target,smiles\na,b,CCO\nb,c,CCN\n", {"edge_attr": "smiles"}),
        ("source,target,smiles\na,b,3\nb,c,4\n", {}),
        ("source,target\nCCO,CCN\nCCN,CCC\n", {}),
        ("CCO CCN\nCCN CCC\n", {"format": "edgelist"}),
        ("B C\nC N\n", {}),
        ("C1 C2\nC2 C11\n", {}),
    ],
)
def test_an_edge_table_stays_one(load_text, text, options):
    graphs = load_text("a.txt", text, **options).graphs
    assert (len(graphs), graphs.num_nodes, graphs.num_edges) == (1, 3, 2)


@pytest.mark.parametrize("delimiter", [" ", "   ", "\t", ",", "; "])
@pytest.mark.parametrize("header", ["", "# exported\n", "SMILES{}Name\n", "A list\nsmiles{}id\n"])
def test_smiles_list_keeps_names_with_spaces(load_text, delimiter, header):
    names = ["acetic acid", "benzene", "nitrile"]
    lines = map(delimiter.join, zip(SMILES, names, strict=True))
    source = load_text("a.SMI", header.format(delimiter) + "\r\n".join(lines))
    assert wlkit.hash_graphs(source.graphs) == hash_smiles(SMILES)
    assert source.ids.tolist() == names


def test_smiles_list_reads_extensions_and_further_columns(load_text):
    source = load_text("a.smi", "C[C@H](N)O |&1:1|\ta\t1.5\nbad\tb\t2\nCC\t\t2.5\n")
    assert source.graphs.notes == ("skipped 1 line whose SMILES do not parse: 2",)
    assert source.graph_columns["column3"].tolist() == [1.5, 2.5]
    assert source.ids.tolist() == ["a", "CC"]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_sdf_has_titles_and_typed_data_items(load_text, newline):
    text = format_record("CCO", "ethanol", y="1.5") + format_record("CCN", y="2,5", note="x")
    source = load_text("a.sdf", text.removesuffix("\n$$$$\n").replace("\n", newline))
    assert wlkit.hash_graphs(source.graphs) == hash_smiles(["CCO", "CCN"])
    assert source.ids.tolist() == ["ethanol", "CCN"]
    assert source.graph_columns["y"].tolist() == [1.5, 2.5]
    assert not source.graphs.fields  # a 2D depiction is no geometry


def test_a_truncated_record_is_skipped_alone(load_text, capfd):
    truncated = format_record("CCCC")[:150] + "\n$$$$\n"
    source = load_text("a.sdf", format_record("CO", y=1) + truncated + format_record("CN", y=3))
    assert source.graphs.notes == ("skipped 1 record that RDKit cannot parse: 2",)
    assert (source.rows.tolist(), source.graph_columns["y"].tolist()) == ([0, 2], [1, 3])
    assert not capfd.readouterr().err
    with pytest.raises(wlkit.InputError, match="three header lines"):
        load_text("a.mol", "A title\n" + Chem.MolToMolBlock(Chem.MolFromSmiles("CO")))


@pytest.mark.parametrize("use_v3000", [False, True])
def test_3d_coordinates_follow_their_atoms(load_text, use_v3000):
    molecule = embed_molecule(smiles := "Br[C@](F)(Cl)CO")
    graphs = load_text("a.mol", Chem.MolToMolBlock(molecule, forceV3000=use_v3000)).graphs
    assert wlkit.hash_graphs(graphs) == hash_smiles([smiles])
    expected = molecule.GetConformer().GetPositions()
    elements = [label[0] for label in graphs.node_labels.tolist()]
    assert graphs.fields["pos"].per == "node"
    for index, element in ((0, 35), (2, 9), (3, 17), (5, 8)):
        position = graphs.fields["pos"].values[elements.index(element)]
        np.testing.assert_allclose(position, expected[index], atol=1e-4)


def test_coordinates_of_only_some_records_are_ignored_with_a_note(load_text):
    graphs = load_text("a.sdf", format_record(embed_molecule("CCO")) + format_record("CN")).graphs
    assert not graphs.fields
    assert graphs.notes == ("ignored the 3D coordinates, since some molecules have none",)
