"""The integer codes of atom and bond features in PyG's `from_smiles` and OGB's `smiles2graph`."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from wlkit.errors import InputError, format_option, suggest_name
from wlkit.graphs.labels import Labels
from wlkit.graphs.smiles import import_rdkit
from wlkit.runtime.kernels import Array


class FeatureColumn(NamedTuple):
    """One feature, and the mapping from RDKit's value to its code."""

    name: str
    getter: str  # the method of RDKit's `Atom` or `Bond`
    offset: int = 0  # the value that has code 0
    value_count: int | None = None  # if set, every value out of range gets this code
    members: tuple[str, ...] = ()  # RDKit's enumerators by code; any other gets the next code

    def encode(self, values: Array) -> Array:
        """Return the code of each of RDKit's `values`."""
        if self.members:
            enumerators = getattr(import_rdkit(), _ENUM_BY_GETTER[self.getter]).names
            codes = np.full(max(map(int, enumerators.values())) + 1, len(self.members))
            codes[[int(enumerators[name]) for name in self.members]] = range(len(self.members))
            return np.asarray(codes[values], values.dtype)
        codes = values - self.offset
        if self.value_count is None:
            return codes
        return np.where((codes >= 0) & (codes < self.value_count), codes, self.value_count)


class FeatureSet(NamedTuple):
    """The atom and bond columns of one library."""

    atom: tuple[FeatureColumn, ...]
    bond: tuple[FeatureColumn, ...]


_ENUM_BY_GETTER = {
    "GetHybridization": "HybridizationType",
    "GetBondType": "BondType",
    "GetStereo": "BondStereo",
}
_ORBITALS = ("SP", "SP2", "SP3", "SP3D", "SP3D2")
_BOND_NAMES = {1: "single", 2: "double", 3: "triple", 12: "aromatic"}  # by RDKit's BondType
_STEREO_MEMBERS = tuple(f"STEREO{name}" for name in ("NONE", "Z", "E", "CIS", "TRANS"))

# Each library's own column names. They differ, so the names of labels identify their codes.
FEATURE_SETS = {
    "pyg": FeatureSet(
        (
            FeatureColumn("atomic_num", "GetAtomicNum"),
            FeatureColumn("chirality", "GetChiralTag"),
            FeatureColumn("degree", "GetTotalDegree"),
            FeatureColumn("formal_charge", "GetFormalCharge", -5),
            FeatureColumn("num_hs", "GetTotalNumHs"),
            FeatureColumn("num_radical_electrons", "GetNumRadicalElectrons"),
            FeatureColumn(
                "hybridization",
                "GetHybridization",
                members=("UNSPECIFIED", "S", *_ORBITALS, "OTHER", "SP2D"),
            ),
            FeatureColumn("is_aromatic", "GetIsAromatic"),
            FeatureColumn("is_in_ring", "IsInRing"),
        ),
        (
            FeatureColumn("bond_type", "GetBondType"),
            FeatureColumn("stereo", "GetStereo"),
            FeatureColumn("is_conjugated", "GetIsConjugated"),
        ),
    ),
    "ogb": FeatureSet(
        (
            FeatureColumn("atomic_num", "GetAtomicNum", 1, 118),
            FeatureColumn("chirality", "GetChiralTag", 0, 4),
            FeatureColumn("degree", "GetTotalDegree", 0, 11),
            FeatureColumn("formal_charge", "GetFormalCharge", -5, 11),
            FeatureColumn("num_h", "GetTotalNumHs", 0, 9),
            FeatureColumn("num_rad_e", "GetNumRadicalElectrons", 0, 5),
            FeatureColumn("hybridization", "GetHybridization", members=_ORBITALS),
            FeatureColumn("is_aromatic", "GetIsAromatic"),
            FeatureColumn("is_in_ring", "IsInRing"),
        ),
        (
            FeatureColumn(
                "bond_type", "GetBondType", members=tuple(map(str.upper, _BOND_NAMES.values()))
            ),
            FeatureColumn("bond_stereo", "GetStereo", members=_STEREO_MEMBERS),
            FeatureColumn("is_conjugated", "GetIsConjugated"),
        ),
    ),
}


def get_column_names(columns: Sequence[FeatureColumn]) -> tuple[str, ...]:
    return tuple(column.name for column in columns)


ATOM_COLUMNS_BY_NAMES = {get_column_names(x.atom): x.atom for x in FEATURE_SETS.values()}
BOND_COLUMNS_BY_NAMES = {get_column_names(x.bond): x.bond for x in FEATURE_SETS.values()}


def get_feature_set(name: str | None) -> FeatureSet:
    """Return the feature set `name`, or PyG's for None."""
    if (name := name or "pyg") not in FEATURE_SETS:
        raise InputError(
            f"{format_option('molecule_features')}: unknown value {name!r}. "
            f"{suggest_name(name, FEATURE_SETS)}"
        )
    return FEATURE_SETS[name]


def identify_feature_set(labels: Labels | None) -> str | None:
    """Return the name of the feature set of the node `labels`, or None if they are not atoms."""
    set_names = {get_column_names(columns.atom): name for name, columns in FEATURE_SETS.items()}
    return set_names.get(labels.names) if labels else None


def decode_atom(names: tuple[str, ...], codes: Sequence[int]) -> Mapping[str, int]:
    """Return RDKit's values, keyed by getter, of the atom label `codes` with the columns `names`.

    A value that was out of range becomes 0, and an enumerated column keeps its code.
    """
    return {
        column.getter: 0 if code == column.value_count else code + column.offset
        for column, code in zip(ATOM_COLUMNS_BY_NAMES[names], codes, strict=True)
    }


def decode_bond_order(names: tuple[str, ...], codes: Sequence[int]) -> str | None:
    """Return "single", "double", "triple" or "aromatic" for a bond label; None for another type."""
    members = BOND_COLUMNS_BY_NAMES[names][0].members
    return (dict(enumerate(map(str.lower, members))) or _BOND_NAMES).get(codes[0])
