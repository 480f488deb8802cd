"""Recognition, parsing and canonicalization of SMILES. Only parsing requires RDKit."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from wlkit.errors import InputError

_ATOM = re.compile(r"Cl|Br|[BCFINOPSbcnops*]|\[\d*(?:[A-Za-z*]|#\d)[^\s\[\]]*\]")
# An atom is replaced by "A" first. CXSMILES extensions follow a space.
_SKELETON = re.compile(r"A[A\d()=#$:%/\\.<>~-]*")
_CARBON = re.compile(r"\[?\d*(C(?![a-z])|c)")
_ATOM_MAP = re.compile(r":\d+(?=\])")


def import_rdkit() -> Any:
    """Return `rdkit.Chem`, or raise `InputError` with the installation command."""
    try:
        from rdkit import Chem
    except ImportError:
        raise InputError("molecules need RDKit, the extra wlkit[chem]: pip install rdkit") from None
    return Chem


def has_smiles_syntax(text: str) -> bool:
    """Return whether `text` consists of SMILES tokens, with all rings and branches closed."""
    skeleton = _ATOM.sub("A", text := text.strip().partition(" |")[0])
    return bool(
        _SKELETON.fullmatch(skeleton)
        and "A" not in _ATOM.sub("", text)
        and skeleton.count("(") == skeleton.count(")")
        and not any(count % 2 for count in Counter(re.findall(r"\d", skeleton)).values())
    )


def are_likely_smiles(cells: Iterable[object]) -> bool:
    """Return whether most non-empty `cells` have SMILES syntax, and one is an organic molecule.

    Single atoms do not suffice, since B, C and N are common node names.
    """
    texts = [str(cell) for cell in cells if cell]
    atom_lists = [_ATOM.findall(text) for text in texts if has_smiles_syntax(text)]
    return 2 * len(atom_lists) > len(texts) and any(
        len(atoms) > 1 and any(map(_CARBON.match, atoms)) for atoms in atom_lists
    )


def remove_atom_maps(smiles: str) -> str:
    """Remove the atom-map numbers, which RDKit's canonical order and stereo perception read."""
    return _ATOM_MAP.sub("", smiles)


def parse_smiles(smiles: str) -> Any:
    """Return the RDKit molecule of `smiles` without atom maps, or None if it is invalid."""
    return import_rdkit().MolFromSmiles(remove_atom_maps(smiles))


def to_smiles(molecule: Any) -> str:
    """Return the SMILES of an RDKit molecule. A string is returned unchanged, and None as ""."""
    if molecule is None or isinstance(molecule, str):
        return molecule or ""
    return _write_stereo_smiles(molecule)


def compute_canonical_forms(smiles: str) -> tuple[str, str, str]:
    """Return the canonical SMILES of the constitution, then with isotopes, then with stereo too.

    Each form is `smiles` itself if RDKit is not installed or cannot parse it.
    """
    try:
        chem = import_rdkit()
    except InputError:
        return smiles, smiles, smiles
    from rdkit.rdBase import BlockLogs

    with BlockLogs():
        if (molecule := parse_smiles(smiles)) is None:
            return smiles, smiles, smiles
        stereo_form = _write_stereo_smiles(molecule)
        chem.RemoveStereochemistry(molecule)
        molecule = chem.RemoveHs(molecule)  # a hydrogen atom may have defined a double bond's side
        isotope_form = chem.MolToSmiles(molecule)
        return chem.MolToSmiles(molecule, isomericSmiles=False), isotope_form, stereo_form


def _write_stereo_smiles(molecule: Any) -> str:
    """Return the canonical SMILES, with a CXSMILES extension for racemic or relative centres."""
    chem = import_rdkit()
    if not len(molecule.GetStereoGroups()):
        return str(chem.MolToSmiles(molecule))
    fields = chem.CXSmilesFields.CX_ENHANCEDSTEREO
    molecule = chem.RWMol(molecule)
    molecule.SetStereoGroups(  # a centre outside all groups is absolute too
        [
            group
            for group in molecule.GetStereoGroups()
            if group.GetGroupType() != chem.StereoGroupType.STEREO_ABSOLUTE
        ]
    )
    return str(chem.MolToCXSmiles(molecule, chem.SmilesWriteParams(), fields))
