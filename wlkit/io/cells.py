"""Split delimited text into columns of strings: remove comments, then parse with Arrow."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from wlkit.errors import InputError
from wlkit.graphs.tables import StringArray
from wlkit.runtime.memory import require_memory

type RowLocator = Callable[[int], str]  # formats a row index for messages, as "line 7"
_PREPROCESSING_TRIGGERS = ("\n#", "\n%", " #", " %", "{", ' "')
_ERROR_MESSAGES = {  # by the name of the regex group that matched
    "unclosed": ": a quote is never closed",
    "ambiguous": " may be a comment or a row; put a space after the # or % of a comment, "
    "or quote the name",
    "name": ": a # or % may start a comment; remove it, or quote the name",
}


def split_line(line: str, delimiter: str) -> list[str]:
    """Split one line into trimmed cells. Use it only on the first lines; Arrow parses the body."""
    line = " ".join(line.split()) if delimiter == " " else line
    return [x.strip() for x in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]


def read_columns(
    text: str, delimiter: str, line_offset: int, column_count: int, inline_comments: bool = True
) -> tuple[list[StringArray], RowLocator]:
    """Return at least `column_count` columns, without blank rows, and their row locator.

    `line_offset` is the number of lines before `text` in the file. With `inline_comments`, a
    comment may also end a row.
    """
    text = _preprocess_text(text, delimiter, line_offset, inline_comments)
    iter_rows = partial(_iter_rows, text, delimiter, line_offset)
    column_count = max(1, column_count, len(next(iter_rows(), (0, ()))[1]))
    try:
        columns = _parse_with_arrow(text, delimiter, column_count)
    except pa.ArrowInvalid:  # Arrow requires rows of equal length, so pad them
        column_count = max(column_count, max((len(row) for _, row in iter_rows()), default=0))
        require_memory(12 * column_count * text.count("\n"), f"a table of {column_count:,} columns")
        padded = io.StringIO()
        csv.writer(padded).writerows(
            row + [""] * (column_count - len(row)) for _, row in iter_rows()
        )
        columns = _parse_with_arrow(padded.getvalue() + "\n", ",", column_count)
    if delimiter != " " and (
        " " in text or not text.isascii() or "\t" in text.replace(delimiter, "")
    ):
        columns = [pc.utf8_trim_whitespace(column) for column in columns]
    row_lengths = sum(np.from_dlpack(pc.binary_length(column)) for column in columns)
    if not np.all(row_lengths):
        columns = [column.filter(pa.array(row_lengths > 0)) for column in columns]
    get_line_numbers = cache(lambda: [line for line, _ in iter_rows()])
    return columns, lambda row: f"line {get_line_numbers()[row]}"


def make_arrow_stream(data: bytes) -> Any:
    """Return a stream over a copy of `data` that Arrow owns.

    Arrow's threads may release the buffer during interpreter shutdown, so it must not be a Python
    object.
    """
    sink = pa.BufferOutputStream()
    sink.write(data)
    return pa.BufferReader(sink.getvalue())


def _parse_with_arrow(text: str, delimiter: str, column_count: int) -> list[StringArray]:
    """Parse rows of exactly `column_count` cells into string columns."""
    names = list(map(str, range(column_count)))
    table = pyarrow.csv.read_csv(
        make_arrow_stream(text.encode()),
        pyarrow.csv.ReadOptions(column_names=names, block_size=2**22),
        pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values='"' in text),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    return [column.combine_chunks() for column in table.columns]


def _iter_rows(text: str, delimiter: str, line_offset: int) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and the cells of each non-blank row."""
    reader = csv.reader((line[0] for line in re.finditer(".*\n?", text)), delimiter=delimiter)
    return ((line_offset + reader.line_num, row) for row in reader if "".join(row).strip())


def _preprocess_text(text: str, delimiter: str, line_offset: int, inline_comments: bool) -> str:
    """Remove comments and padding, keeping line numbers. Quote NetworkX's `{...}` as one cell.

    Raise `InputError` for an unclosed quote, or for a # or % that could be data or a comment.
    """
    space_delimited = delimiter == " "
    separators = r" \t" if space_delimited else re.escape(delimiter)
    if space_delimited and '"' not in text and "{" not in text:
        text = text.replace("\t", " ")
        while "  " in text:
            text = text.replace("  ", " ")
        text = text.replace(" \n", "\n").replace("\n ", "\n").strip(" ")
        if "#" in text or "%" in text:
            text = re.sub(r"\n[#%].*", "\n", text)
        if "#" not in text and "%" not in text:
            return text
    elif not (
        space_delimited
        or text.count('"') % 2
        or text[:1] in "#%"
        or any(trigger[-1] in text and trigger in text for trigger in _PREPROCESSING_TRIGGERS)
    ):
        return text
    cell_start = rf"(?<![^\n{separators}])"
    patterns = [
        rf'{cell_start} *(?P<quoted>"[^"]*(?:""[^"]*)*")',
        rf'(?P<unclosed>{cell_start} *")',
        rf"(?<=[{separators}])(?P<braces>\{{.*\}})[ \t]*$",
        r"^[ \t]*[#%].*"
        if space_delimited
        else rf"^ *[#%](?!\w[^\s{separators}]*[{separators}]\S).*",
    ]
    if space_delimited:
        patterns += [
            r"(?P<name>^[ \t]*\S+[ \t]+[#%])",
            r"[ \t]+(?:[#%].*)?$|^[ \t]+",
            r"(?P<gap>[ \t]{2,}|\t)",
        ]
    else:
        patterns += [r"(?P<ambiguous>^ *[#%])"]
    if inline_comments and not space_delimited:
        patterns += [
            rf"(?P<number>{cell_start} *[-+\d.]+) +(?:#.*|% *[^\s{separators}][^\n{separators}]*$)",
            r"(?P<name> [#%] )",
        ]

    def replace_match(match: re.Match[str]) -> str:
        kind = match.lastgroup
        if kind in _ERROR_MESSAGES:
            line = line_offset + text.count("\n", 0, match.start()) + 1
            raise InputError(f"line {line}{_ERROR_MESSAGES[kind]}")
        if kind == "braces":
            return '"' + match[kind].replace('"', '""') + '"'
        return " " if kind == "gap" else match[kind] if kind else ""

    return re.sub("|".join(patterns), replace_match, text, flags=re.MULTILINE)
