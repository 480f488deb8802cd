"""Parse untyped text into values, with the same rules for every format."""

import math
import re
from collections.abc import Sequence

from wlkit.errors import InputError

_NUMBER = re.compile(
    r"[-+]?(?:(?:0|[1-9]\d*)(\.\d*)?|(\.\d+))((?:[eE]|[dD](?=[-+]))[-+]?\d+)?", re.ASCII
)
# Numbers to which Arrow's cast and `parse_scalar` give the same value.
ARROW_NUMBER_PATTERN = r"^-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]?\d\d?)?$"
_NOT_FINITE = re.compile(r"[-+]?(inf|Inf|INF|[iI]nfinity|nan|NaN|NAN)")
_BOOLEANS = {
    set_case(str(value)): value
    for value in (True, False)
    for set_case in (str, str.lower, str.upper)
}
_TO_ASCII = str.maketrans("−－．０１２３４５６７８９", "--.0123456789")
_ACCOUNTING_NEGATIVE = re.compile(r"\(\d+\.\d+\)|\d+\.\d+-")
MISSING_MARKERS = {"NA", "N/A", "n/a", "#N/A", "NULL", "null", "None", "<NA>"}
_DECIMAL_COMMA = re.compile(r"[-+]?[\d.]+,\d+([eE][-+]?\d+)?")
_THOUSANDS_GROUPED = {  # by whether the comma is the decimal separator
    comma: re.compile(rf"[-+]?[1-9]\d{{0,2}}(?:[,\s{'.' * comma}]\d{{3}})+(?:[.,]\d+)?")
    for comma in (False, True)
}


def parse_scalar(cell: str) -> object:
    """Parse `cell` as a number, a boolean, None if it is empty, or else a string.

    `2`, `2.0` and Fortran's `0.2D+01` are equal numbers, but `007` stays a string.
    """
    if not cell.isascii() and _NUMBER.fullmatch(ascii_cell := cell.translate(_TO_ASCII)):
        cell = ascii_cell
    if match := _NUMBER.fullmatch(cell):
        if not any(match.groups()):
            return int(cell) if len(cell) < 4000 else cell
        number = float(cell.lower().replace("d", "e"))
        out_of_range = not 0 < abs(number) < math.inf and cell[: match.start(3)].strip("+-.0")
        return cell if match[3] and out_of_range else number  # an ID such as 1e999 stays text
    return float(cell) if _NOT_FINITE.fullmatch(cell) else _BOOLEANS.get(cell, cell or None)


def parse_cell(cell: str, decimal_comma: bool = False) -> object:
    """Parse `cell` as `parse_scalar` does, but reject ambiguous spreadsheet number formats.

    With `decimal_comma`, `1,5` is 1.5.
    """
    if _THOUSANDS_GROUPED[decimal_comma].fullmatch(cell):
        raise InputError(f"{cell!r} may have a thousands separator; write numbers without one")
    if _ACCOUNTING_NEGATIVE.fullmatch(cell):
        raise InputError(f"{cell!r} may be a negative number; write it with a leading minus")
    if decimal_comma and _DECIMAL_COMMA.fullmatch(cell):
        number = parse_scalar(cell.replace(",", "."))
        return cell if isinstance(number, str) else number
    return parse_scalar(cell)


def detect_conventions(cells: Sequence[str]) -> tuple[bool, set[str]]:
    """Return whether a column uses decimal commas, and its missing-value markers.

    Both apply only to a column that is otherwise numeric.
    """
    decimal_comma = False
    for cell in cells:
        if _DECIMAL_COMMA.fullmatch(cell):
            decimal_comma = True
        elif cell not in MISSING_MARKERS and isinstance(parse_scalar(cell), str):
            return False, set()
    return decimal_comma, MISSING_MARKERS if set(cells) - MISSING_MARKERS - {""} else set()
