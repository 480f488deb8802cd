"""Read and write bytes: gzip, text decoding, atomic writes, and errors that name the file."""

import csv
import gzip
import os
import re
import shutil
import sys
import unicodedata
import uuid
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from wlkit.errors import InputError, TooLargeError
from wlkit.runtime.memory import require_memory

_BLOCK_SIZE = 2**18
_MAX_UNCHECKED_BYTES = 2**27  # up to this uncompressed size, any compression ratio is allowed
_MAX_COMPRESSION_RATIO = 200
_CORRUPT_INPUT_ERRORS = (
    ValueError,
    EOFError,
    OverflowError,
    RecursionError,
    csv.Error,
    zlib.error,
    zipfile.error,
)


@contextmanager
def prefix_errors(name: object) -> Iterator[None]:
    """Re-raise I/O, parse and memory errors as wlkit errors whose message starts with `name`."""
    try:
        yield
    except TooLargeError as error:
        raise TooLargeError(f"{name}: {error}") from None
    except MemoryError:
        raise TooLargeError(f"{name}: the data does not fit in memory") from None
    except OSError as error:
        raise InputError(f"{name}: {error.strerror or error}") from None
    except _CORRUPT_INPUT_ERRORS as error:
        raise InputError(f"{name}: {error}") from None


@contextmanager
def wrap_parser_errors(format_name: str) -> Iterator[None]:
    """Re-raise any exception from a third-party parser as an `InputError` naming the format."""
    try:
        yield
    except (InputError, TooLargeError):
        raise
    except MemoryError:  # a corrupt header can declare any size
        raise TooLargeError(
            f"the data does not fit in memory, or is not valid {format_name}"
        ) from None
    except Exception as error:
        raise InputError(f"not valid {format_name}: {error}") from None


def validate_compression_ratio(compressed_size: int, uncompressed_size: int) -> None:
    """Raise `TooLargeError` if the sizes, in bytes, indicate a decompression bomb."""
    if uncompressed_size > max(_MAX_UNCHECKED_BYTES, _MAX_COMPRESSION_RATIO * compressed_size):
        raise TooLargeError(
            f"the file decompresses to over {_MAX_COMPRESSION_RATIO} times its size; "
            "if that is expected, decompress it first"
        )


class _CountingReader:
    """A stream wrapper that counts the bytes read, because a pipe does not support `tell`."""

    def __init__(self, stream: Any) -> None:
        self.stream, self.bytes_read = stream, 0

    def read(self, size: int) -> bytes:
        data: bytes = self.stream.read(size)
        self.bytes_read += len(data)
        return data


def read_blocks(path: str | Path) -> Iterator[bytes]:
    """Yield the content of a file, or of standard input for `-`, decompressed if it is gzip."""
    with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as file:
        raw: Any = _CountingReader(file)
        is_gzip = hasattr(file, "peek") and file.peek(2)[:2] == b"\x1f\x8b"
        stream, uncompressed_size = gzip.GzipFile(fileobj=raw, mode="rb") if is_gzip else raw, 0
        while block := stream.read(_BLOCK_SIZE):
            uncompressed_size += len(block)
            validate_compression_ratio(raw.bytes_read, uncompressed_size)
            yield block


def read_bytes(path: str | Path) -> bytes:
    """Return all the blocks of `read_blocks`, checking available memory as they accumulate."""
    blocks = []
    for block in read_blocks(path):
        blocks.append(block)
        if len(blocks) % 256 == 0:
            require_memory(8 * _BLOCK_SIZE * len(blocks), "reading this file")
    return b"".join(blocks)


def decode_text(data: bytes) -> str:
    """Decode UTF-8, remove the byte-order mark, and normalise to NFC and LF line endings."""
    try:
        text = data.decode("utf-8-sig")
        error_offset = data.find(b"\0")
    except UnicodeDecodeError as error:
        error_offset = error.start
    if error_offset >= 0:
        line = data.count(b"\n", 0, error_offset) + 1
        raise InputError(f"line {line}: the text encoding is not UTF-8; save the file as UTF-8")
    return unicodedata.normalize("NFC", text).replace("\r\n", "\n").replace("\r", "\n")


@contextmanager
def replace_atomically(path: Path, exclusive: bool = False) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` only if the `with` block succeeds.

    If `exclusive`, fail if `path` exists, so only one of several writers succeeds. A replaced file
    keeps its mode.
    """
    temporary_path = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        if path.is_file():
            path.open("ab").close()  # a rename would also replace a write-protected file
            temporary_path.touch(0o600)
            shutil.copymode(path, temporary_path)
        yield temporary_path
        with temporary_path.open("rb+") as file:
            os.fsync(file.fileno())
        if exclusive:
            path.touch(exist_ok=False)
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def escape_csv_formula(value: object) -> str:
    """Return `value` as a CSV cell, escaped if a spreadsheet would evaluate it as a formula."""
    text = str(value)
    is_formula = text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r"))
    return f"'{text}" if is_formula and not re.fullmatch(r"-[\d.]+(e[-+]?\d+)?", text) else text


def write_bytes(path: str | Path, data: bytes) -> None:
    """Write `data` to `path` atomically, so that a failure leaves the old file unchanged."""
    with prefix_errors(path):
        if Path(path).exists() and not Path(path).is_file():
            Path(path).write_bytes(data)  # a pipe or a device cannot be replaced
            return
        with replace_atomically(Path(path).resolve()) as temporary_path:
            temporary_path.write_bytes(data)
