"""Parse XYZ and extended XYZ files: one graph for each frame, with coordinates and no edges."""

import re
from collections.abc import Sequence
from decimal import Decimal, InvalidOperation

import numpy as np

from wlkit.errors import InputError, format_option
from wlkit.graphs import ReadOptions
from wlkit.graphs.columns import rows_to_columns
from wlkit.graphs.edges import Edges
from wlkit.graphs.fields import Field
from wlkit.io.values import parse_scalar

_ELEMENTS = """X H He Li Be B C N O F Ne Na Mg Al Si P S Cl Ar K Ca Sc Ti V Cr Mn Fe Co Ni Cu Zn Ga
Ge As Se Br Kr Rb Sr Y Zr Nb Mo Tc Ru Rh Pd Ag Cd In Sn Sb Te I Xe Cs Ba La Ce Pr Nd Pm Sm Eu Gd Tb
Dy Ho Er Tm Yb Lu Hf Ta W Re Os Ir Pt Au Hg Tl Pb Bi Po At Rn Fr Ra Ac Th Pa U Np Pu Am Cm Bk Cf Es
Fm Md No Lr Rf Db Sg Bh Hs Mt Ds Rg Cn Nh Fl Mc Lv Ts Og"""
_ATOMIC_NUMBERS = {
    key: number
    for number, symbol in enumerate(_ELEMENTS.lower().split())
    for key in (symbol, str(number))
}
_PROPERTY_PATTERN = re.compile(r'(\w+)\s*=\s*(?:"([^"]*)"|(\S+))')
_MIN_ROUNDED_DECIMALS = 3  # shorter coordinates, such as 1.5, are taken to be exact
_QM9_TRAILER_LINES = 3  # frequencies, SMILES and InChI


def parse_xyz(text: str, read_options: ReadOptions) -> Edges:
    """Parse all frames. The `key=value` entries of a comment line become graph attributes."""
    lines = text.rstrip().split("\n")
    sizes, properties = [], []
    atoms: list[tuple[int, list[Decimal]]] = []
    start = 0
    while start < len(lines):
        if not lines[start].strip():
            start += 1
            continue
        if not re.fullmatch(r"\s*[0-9]{1,9}\s*", lines[start]):
            raise InputError(f"line {start + 1}: expected an atom count; got {lines[start][:60]!r}")
        stop = start + 2 + int(lines[start])
        if stop > len(lines):
            raise InputError(
                f"line {start + 1}: the file ends before its {int(lines[start])} atoms"
            )
        sizes.append(int(lines[start]))
        properties.append(_parse_comment(lines[start + 1], start + 2))
        atoms += (_parse_atom(lines[index], index + 1) for index in range(start + 2, stop))
        start = stop + _QM9_TRAILER_LINES * lines[start + 1].startswith("gdb ")
    if not sizes:
        raise InputError("the file contains no graph")
    atomic_numbers = np.array([number for number, _ in atoms], np.int64)
    coordinates = [value for _, position in atoms for value in position]
    notes = [] if read_options.cutoff else [f"XYZ has no edges (see {format_option('cutoff')})"]
    if any("Lattice" in frame for frame in properties):
        notes.append("the periodic cell is ignored, so each frame is a finite cluster")
    return Edges(
        sizes,
        np.empty((0, 2), np.int64),
        "undirected",
        node_columns={"z": atomic_numbers},
        node_label_column="z",
        notes=tuple(notes),
        fields={
            "z": Field("node", atomic_numbers),
            "pos": Field("node", np.array(coordinates, float).reshape(-1, 3)),
        },
        position_resolution=_infer_resolution(coordinates),
        graph_columns=rows_to_columns(properties),
    )


def _parse_comment(line: str, line_number: int) -> dict[str, object]:
    entries = {key: quoted or bare for key, quoted, bare in _PROPERTY_PATTERN.findall(line)}
    layout = entries.pop("Properties", "species:S:1:pos:R:3")
    if not re.match(r"(?i)(species:S|Z:I):1:pos:R:3", layout):
        raise InputError(
            f"line {line_number}: Properties must start with species:S:1:pos:R:3; got {layout!r}"
        )
    return {key: parse_scalar(value) for key, value in entries.items()}


def _parse_atom(line: str, line_number: int) -> tuple[int, list[Decimal]]:
    """Return the atomic number and the coordinates. Further columns are ignored."""
    symbol, *columns = line.split() or [""]
    try:  # Fortran writes an exponent with D, and Mathematica with *^.
        x, y, z = (Decimal(re.sub(r"[dD]|\*\^", "e", column)) for column in columns[:3])
    except (ValueError, InvalidOperation):
        x = y = z = Decimal("nan")
    if not all(value.is_finite() for value in (x, y, z)):
        raise InputError(
            f"line {line_number}: expected an element and three finite coordinates; "
            f"got {line.strip()[:60]!r}"
        )
    if symbol.lower() not in _ATOMIC_NUMBERS:
        raise InputError(f"line {line_number}: unknown element {symbol[:20]!r}")
    return _ATOMIC_NUMBERS[symbol.lower()], [x, y, z]


def _infer_resolution(coordinates: Sequence[Decimal]) -> float:
    """Return the unit of the last digit that the file writes, or 0 for exact coordinates.

    The median ignores values whose trailing zeros were dropped, and tiny ones with an exponent.
    """
    exponents = [int(value.as_tuple().exponent) for value in coordinates]
    rounded = [exponent for exponent in exponents if exponent <= -_MIN_ROUNDED_DECIMALS]
    return float(10.0 ** np.ceil(np.median(rounded))) if rounded else 0.0
