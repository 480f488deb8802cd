"""Recover elements, bond orders and 2D coordinates from graphs that were read as molecules."""

from typing import Any

from wlkit.graphs import Graph
from wlkit.graphs.label_text import are_atom_labels, are_bond_labels
from wlkit.graphs.molecule_features import decode_atom, decode_bond_order
from wlkit.runtime.kernels import Array

_BOND_LENGTH = 1.5  # in RDKit's 2D coordinates


def is_molecule(graph: Graph) -> bool:
    """Return whether the node labels are atom features and any edge labels are bond features."""
    return are_atom_labels(graph.node_labels) and (
        graph.edge_labels is None or are_bond_labels(graph.edge_labels)
    )


def list_element_symbols(graph: Graph) -> list[str]:
    """Return each node's element symbol, such as "C"."""
    return [atom.GetSymbol() for atom in _build_molecule(graph).GetAtoms()]


def list_bond_orders(graph: Graph) -> list[str]:
    """Return "single", "double", "triple" or "aromatic" for each arc; "single" by default."""
    if not (graph.edge_labels and is_molecule(graph)):
        return ["single"] * len(graph.sources)
    bonds: list[Any] = graph.edge_labels.tolist()
    return [decode_bond_order(graph.edge_labels.names, bond) or "single" for bond in bonds]


def compute_positions(graph: Graph) -> Array:
    """Return RDKit's 2D coordinates, shape [num_nodes, 2], in bond lengths."""
    from rdkit.Chem import rdDepictor

    molecule = _build_molecule(graph)
    rdDepictor.Compute2DCoords(molecule)
    return molecule.GetConformer().GetPositions()[:, :2] / _BOND_LENGTH


def _build_molecule(graph: Graph) -> Any:
    """Build an RDKit molecule with only the graph's elements and bond orders."""
    from rdkit import Chem

    assert graph.node_labels
    atoms: list[Any] = graph.node_labels.tolist()
    molecule = Chem.RWMol()
    for atom in atoms:
        molecule.AddAtom(Chem.Atom(decode_atom(graph.node_labels.names, atom)["GetAtomicNum"]))
    for (u, v), order in zip(graph.arcs.tolist(), list_bond_orders(graph), strict=True):
        if u < v:
            molecule.AddBond(u, v, Chem.BondType.names[order.upper()])
    molecule.UpdatePropertyCache(strict=False)
    return molecule
