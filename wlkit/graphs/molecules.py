"""Conversion of SMILES strings and RDKit molecules to labelled graphs."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from wlkit.errors import InputError
from wlkit.graphs.edges import Edges, ReadOptions
from wlkit.graphs.fields import Field
from wlkit.graphs.labels import Labels
from wlkit.graphs.molecule_features import FeatureSet, get_column_names, get_feature_set
from wlkit.graphs.ragged import sizes_to_offsets
from wlkit.graphs.smiles import import_rdkit, parse_smiles, to_smiles
from wlkit.runtime.kernels import THREAD_COUNT, Array
from wlkit.runtime.progress import track_progress

_STEREO_OR_HYDROGEN = re.compile(r"[@/\\\s]|\[\d*H|\[#")
_STEREO_GETTERS = ("GetChiralTag", "GetStereo")
_ENDPOINT_GETTERS = ("GetBeginAtomIdx", "GetEndAtomIdx")
_OUTPUT_ORDER = "_smilesAtomOutputOrder"  # the property that `MolToSmiles` sets on its argument
_CHUNK_SIZE = 1000
_MIN_PARALLEL_MOLECULES = 12_000
_MOLFILE_RESOLUTION = 1e-4  # a Molfile stores coordinates with four decimals


class _MoleculeFeatures(NamedTuple):
    """The concatenated atom and bond features of a chunk of molecules."""

    atom_counts: Array  # [molecules]: 0 for an invalid molecule
    bond_counts: Array
    atoms: Array  # [atoms, 9]
    endpoints: Array  # [bonds, 2]: atom indices within the molecule
    bonds: Array  # [bonds, 3]
    positions: Array  # [atoms of the molecules that have 3D coordinates, 3]


class _ParsedMolecule(NamedTuple):
    """A molecule in an atom order on which its features do not depend."""

    molecule: Any  # None if it is invalid
    may_have_stereo: bool = True
    positions: Array | None = None  # [atoms, 3]


def molecules_to_edges(molecules: Sequence[Any], read_options: ReadOptions) -> Edges:
    """Convert SMILES strings or RDKit molecules to an edge list, skipping invalid ones.

    The result's `rows` holds the indices of the molecules that were converted. If each of those has
    3D coordinates, they become the node field `pos`.
    """
    feature_set = get_feature_set(read_options.molecule_features)
    features = _featurize_in_chunks(molecules, feature_set)
    atom_names, bond_names = map(get_column_names, feature_set)
    x = replace(Labels.from_values(features.atoms), names=atom_names)
    edge_attr = replace(Labels.from_values(features.bonds), names=bond_names)
    atom_offsets = sizes_to_offsets(features.atom_counts)[:-1]
    edges = Edges(
        features.atom_counts[features.atom_counts > 0],
        features.endpoints + np.repeat(atom_offsets, features.bond_counts)[:, None],
        "undirected",
        node_columns={"x": x, **dict(zip(atom_names, features.atoms.T, strict=True))},
        edge_columns={
            "edge_attr": edge_attr,
            **dict(zip(bond_names, features.bonds.T, strict=True)),
        },
        node_label_column="x",
        edge_label_column="edge_attr",
        ignored_columns=frozenset({"x", "edge_attr", *atom_names, *bond_names}),
        used_options=frozenset({"molecule_features"}),
        rows=np.flatnonzero(features.atom_counts),
    )
    if not len(features.positions):
        return edges
    if len(features.positions) < len(features.atoms):
        return replace(edges, notes=("ignored the 3D coordinates, since some molecules have none",))
    return replace(
        edges,
        fields={"pos": Field("node", features.positions)},
        position_resolution=_MOLFILE_RESOLUTION,
    )


def molecules_to_edges_strict(molecules: Sequence[Any], read_options: ReadOptions) -> Edges:
    """Convert like `molecules_to_edges`, but raise `InputError` on an invalid molecule."""
    edges = molecules_to_edges(molecules, read_options)
    if len(invalid_rows := np.setdiff1d(np.arange(len(molecules)), np.asarray(edges.rows))):
        raise InputError(f"RDKit cannot parse the SMILES {to_smiles(molecules[invalid_rows[0]])!r}")
    smiles = [to_smiles(molecule) for molecule in molecules]
    return replace(edges, rows=None, ids=smiles, graph_columns={"smiles": smiles})


def _featurize_in_chunks(molecules: Sequence[Any], feature_set: FeatureSet) -> _MoleculeFeatures:
    """Compute the features of `molecules`, in worker processes if there are many SMILES."""
    chunks = [
        molecules[start : start + _CHUNK_SIZE]
        for start in range(0, len(molecules) or 1, _CHUNK_SIZE)
    ]
    import_rdkit()
    featurize = partial(_featurize_molecules, feature_set=feature_set)
    chunk_features: Iterable[_MoleculeFeatures] = map(featurize, chunks)
    if (
        THREAD_COUNT > 1
        and len(molecules) > _MIN_PARALLEL_MOLECULES
        and all(isinstance(molecule, str) for molecule in molecules)
    ):
        from joblib import Parallel, delayed

        worker_count = min(THREAD_COUNT, 2 * len(molecules) // _MIN_PARALLEL_MOLECULES)
        chunk_features = Parallel(worker_count, return_as="generator")(
            map(delayed(featurize), chunks)
        )
    results = []
    with track_progress("Reading molecules", len(molecules), hidden=len(chunks) < 3) as advance:
        for result in chunk_features:
            results.append(result)
            advance(len(result.atom_counts))
    return _MoleculeFeatures(*map(np.concatenate, zip(*results, strict=True)))


def _canonicalize_molecule(chem: Any, molecule: Any) -> _ParsedMolecule:
    """Parse a SMILES string or copy an RDKit molecule, without its atom maps.

    Only stereo tags depend on the atom order, so only they require the canonical form.
    """
    if not isinstance(molecule, str):
        return _reorder_atoms(
            chem, _copy_without_atom_maps(chem, molecule), _get_positions(molecule)
        )
    if _STEREO_OR_HYDROGEN.search(molecule):
        parsed = parse_smiles(molecule)
        return _ParsedMolecule(None) if parsed is None else _reorder_atoms(chem, parsed)
    parsed = chem.MolFromSmiles(molecule, sanitize=False)
    failed = parsed is None or chem.SanitizeMol(parsed, catchErrors=True)
    return _ParsedMolecule(None if failed else parsed, may_have_stereo=False)


def _copy_without_atom_maps(chem: Any, molecule: Any) -> Any:
    """Copy `molecule` without its atom maps, and without the stereocentres that only they make."""
    molecule = chem.Mol(molecule)
    if mapped_atoms := [atom for atom in molecule.GetAtoms() if atom.HasProp("molAtomMapNumber")]:
        for atom in mapped_atoms:
            atom.SetAtomMapNum(0)
        chem.AssignStereochemistry(molecule, cleanIt=True, force=True)
    return molecule


def _get_positions(molecule: Any) -> Array | None:
    """Return the first conformer's coordinates, or None for a 2D depiction or a placeholder."""
    if not molecule.GetNumConformers() or not molecule.GetConformer().Is3D():
        return None
    positions: Array = molecule.GetConformer().GetPositions()
    return positions if len(positions) == 1 or positions.any() else None


def _reorder_atoms(chem: Any, molecule: Any, positions: Array | None = None) -> _ParsedMolecule:
    """Rebuild `molecule` from its canonical SMILES, and permute `positions` to match."""
    parser_options = chem.SmilesParserParams()
    parser_options.removeHs = False  # keep the explicit hydrogen atoms of a caller's molecule
    canonical = chem.MolFromSmiles(chem.MolToSmiles(molecule), parser_options)
    if positions is not None:
        positions = positions[list(map(int, re.findall(r"\d+", molecule.GetProp(_OUTPUT_ORDER))))]
    return _ParsedMolecule(canonical, positions=positions)


def _featurize_molecules(molecules: Sequence[Any], feature_set: FeatureSet) -> _MoleculeFeatures:
    """Compute the atom and bond features of `molecules`, with the codes of `feature_set`."""
    from rdkit.rdBase import BlockLogs

    chem = import_rdkit()
    atom_values: dict[str, list[int]] = {column.getter: [] for column in feature_set.atom}
    bond_values: dict[str, list[int]] = {column.getter: [] for column in feature_set.bond}
    bond_values |= {getter: [] for getter in _ENDPOINT_GETTERS}
    counts = np.zeros((len(molecules), 2), np.int64)
    all_positions = [np.empty((0, 3))]
    with BlockLogs():
        # Featurize each molecule directly after parsing it, while it is in the CPU cache.
        for row, original in enumerate(molecules):
            molecule, may_have_stereo, positions = _canonicalize_molecule(chem, original)
            if molecule is None:
                continue
            if positions is not None:
                all_positions.append(positions)
            # RDKit's own iterators are written in Python, and cost more than the features.
            atoms = list(map(molecule.GetAtomWithIdx, range(molecule.GetNumAtoms())))
            bonds = list(map(molecule.GetBondWithIdx, range(molecule.GetNumBonds())))
            counts[row] = len(atoms), len(bonds)
            for item_type, items, values_by_getter in (
                (chem.Atom, atoms, atom_values),
                (chem.Bond, bonds, bond_values),
            ):
                for getter, values in values_by_getter.items():
                    values += (
                        map(getattr(item_type, getter), items)
                        if may_have_stereo or getter not in _STEREO_GETTERS
                        else [0] * len(items)
                    )
    atom_codes, bond_codes = (
        np.stack([c.encode(np.fromiter(values_by_getter[c.getter], np.int16)) for c in columns], 1)
        for columns, values_by_getter in zip(feature_set, (atom_values, bond_values), strict=True)
    )
    endpoints = np.array([bond_values[getter] for getter in _ENDPOINT_GETTERS], np.int32).T
    return _MoleculeFeatures(
        counts[:, 0], counts[:, 1], atom_codes, endpoints, bond_codes, np.concatenate(all_positions)
    )
