"""Decode and encode nauty's graph6, sparse6 and digraph6, which store one graph per line."""

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from wlkit.errors import InputError
from wlkit.graphs import Graph
from wlkit.graphs.edges import Edges
from wlkit.runtime.kernels import Array, kernel
from wlkit.runtime.memory import require_memory

_HEADER = re.compile(rb">>(?:graph|sparse|digraph)6<<")
_POPCOUNTS = np.array([((byte - 63) & 63).bit_count() for byte in range(256)])
_NEWLINE, _SPACE, _COMMENT, _SPARSE, _DIGRAPH, _BIAS, _LONG = b"\n #:&?~"
_OK, _INVALID_BYTE, _TOO_SHORT, _TOO_LONG, _MIXED_DIRECTIONS = range(5)
_ERROR_MESSAGES = {
    _INVALID_BYTE: "a character is not valid in graph6, sparse6 or digraph6; check the format, "
    "and that the encoding is ASCII or UTF-8 (incremental sparse6 is not supported)",
    _TOO_SHORT: "the data is too short for {nodes:,} nodes",
    _TOO_LONG: "the data is too long for {nodes:,} nodes",
    _MIXED_DIRECTIONS: "directed and undirected graphs cannot share a file; split the file",
}


def parse_graph6(blocks: Iterable[bytes]) -> Iterator[Edges]:
    """Yield the graphs on the complete lines of each block, so that memory use stays constant."""
    pending: list[bytes] = []
    line, directed = 1, -1  # -1 until the first graph sets the direction
    for block in chain(blocks, [b"\n"]):
        complete, newline, remainder = block.rpartition(b"\n")
        if not newline:
            pending.append(remainder)
            continue
        text = b"".join([*pending, complete, newline]).removeprefix(codecs.BOM_UTF8)
        pending = [remainder]
        text = _HEADER.sub(b"", text).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        data = np.frombuffer(text, np.uint8)
        max_edges = (
            6 * len(data) if b":" in text else int(np.bincount(data, minlength=256) @ _POPCOUNTS)
        )
        require_memory(8 * max_edges, "decoding this line")
        sizes = np.zeros(text.count(b"\n"), np.int64)
        pairs = np.empty((max_edges + 1, 2), np.uint32)
        status, line_count, graph_count, edge_count, directed = _decode_lines(
            data, directed, sizes, pairs
        )
        line += line_count
        if status:
            raise InputError(
                f"line {line}: " + _ERROR_MESSAGES[status].format(nodes=sizes[graph_count])
            )
        if graph_count:
            yield Edges(
                sizes[:graph_count], pairs[:edge_count], "directed" if directed else "undirected"
            )


@kernel
def _decode_lines(
    data: Array, directed: int, sizes: Array, pairs: Array
) -> tuple[int, int, int, int, int]:
    """Decode newline-terminated `data` into `sizes` [graphs] and `pairs` [edges, 2].

    Return the status, the counts of lines, graphs and edges before any error, and `directed`, which
    is 1, 0, or -1 before the first graph.
    """
    line_count = graph_count = edge_count = offset = next_start = 0
    while next_start < len(data):
        start = stop = next_start
        while data[stop] != _NEWLINE:
            stop += 1
        next_start = stop + 1
        while start < stop and data[start] <= _SPACE:
            start += 1
        while start < stop and data[stop - 1] <= _SPACE:
            stop -= 1
        if start < stop and data[start] != _COMMENT:
            prefix = data[start]
            start += prefix in (_SPARSE, _DIGRAPH)
            status, n, start = _read_node_count(data, start, stop)
            sizes[graph_count] = n
            if not status and directed == (prefix != _DIGRAPH):
                status = _MIXED_DIRECTIONS
            directed = int(prefix == _DIGRAPH)
            if not status and prefix == _SPARSE:
                status, edge_count = _read_sparse6(data[start:stop], n, offset, pairs, edge_count)
            elif not status:
                status, edge_count = _read_matrix(
                    data[start:stop], n, directed, offset, pairs, edge_count
                )
            if status:
                return status, line_count, graph_count, edge_count, directed
            graph_count += 1
            offset += n
        line_count += 1
    return _OK, line_count, graph_count, edge_count, directed


@kernel
def _read_node_count(data: Array, start: int, stop: int) -> tuple[int, int, int]:
    """Validate the bytes of one line. Return the status, the node count and the body's offset."""
    for i in range(start, stop):
        if not _BIAS <= data[i] <= _LONG:
            return _INVALID_BYTE, 0, stop
    digits = 1
    for extended_digits in (3, 6):
        if start < stop and data[start] == _LONG:
            start, digits = start + 1, extended_digits
    n = 0
    for i in range(start, min(start + digits, stop)):
        n = n * 64 + data[i] - _BIAS
    return _TOO_SHORT if start + digits > stop else _OK, n, start + digits


@kernel
def _read_matrix(
    body: Array, n: int, directed: int, offset: int, pairs: Array, edge_count: int
) -> tuple[int, int]:
    """Append the edges of a graph6 or digraph6 body to `pairs`, adding `offset` to each node.

    The bits are the adjacency matrix in row-major order, or its lower triangle if undirected.
    Return the status and the new edge count.
    """
    bits = float(n) * n if directed else float(n) * (n - 1) / 2
    if not 0 <= 6 * len(body) - bits < 6:
        return _TOO_SHORT if 6 * len(body) < bits else _TOO_LONG, edge_count
    row, column = 1 - directed, 0
    for byte in body:
        for shift in range(5, -1, -1):
            bit = (byte - _BIAS) >> shift & 1
            if row >= n and bit:
                return _TOO_LONG, edge_count
            pairs[edge_count, 0], pairs[edge_count, 1] = offset + row, offset + column
            edge_count += bit
            column += 1
            if column == (n if directed else row):
                row, column = row + 1, 0
    return _OK, edge_count


@kernel
def _read_sparse6(
    body: Array, n: int, offset: int, pairs: Array, edge_count: int
) -> tuple[int, int]:
    """Append the edges of a sparse6 body to `pairs`, adding `offset` to each node.

    Each record is an increment bit and a node index. Any number of one bits may follow as padding.
    Return the status and the new edge count.
    """
    width = 0
    while 1 << width < n:
        width += 1
    unpadded_length = len(body)
    while unpadded_length and body[unpadded_length - 1] == _LONG:
        unpadded_length -= 1
    current = buffer = buffered_bits = 0
    for index, byte in enumerate(body):
        buffer, buffered_bits = buffer << 6 | (byte - _BIAS), buffered_bits + 6
        while buffered_bits > width:
            all_ones = index + 1 >= unpadded_length and buffer == (1 << buffered_bits) - 1
            is_padding = all_ones or (index == len(body) - 1 and buffered_bits < 6)
            buffered_bits -= width + 1
            record, buffer = buffer >> buffered_bits, buffer & ((1 << buffered_bits) - 1)
            current += record >> width
            neighbor = record & ((1 << width) - 1)
            if max(current, neighbor) >= n:
                return _OK if is_padding else _TOO_LONG, edge_count
            if neighbor > current:
                current = neighbor
            else:
                pairs[edge_count, 0], pairs[edge_count, 1] = offset + neighbor, offset + current
                edge_count += 1
    is_truncated = buffered_bits >= 6 and buffer != (1 << buffered_bits) - 1
    return _TOO_SHORT if is_truncated else _OK, edge_count


def encode_graph6(graphs: Graph, format_name: str) -> bytes:
    """Encode each graph as one line of `format_name`: graph6, sparse6 or digraph6."""
    sizes = graphs.sizes
    if format_name == "sparse6":
        bits = (2 * graphs.arc_counts + 1) * (np.frexp(sizes)[1] + 1)
    else:
        bits = sizes * sizes // (1 if format_name == "digraph6" else 2)
    capacity = int(bits.sum()) // 6 + 12 * len(sizes)
    require_memory(2 * capacity, f"{format_name} for {graphs.num_nodes:,} nodes")
    prefix = {"sparse6": _SPARSE, "digraph6": _DIGRAPH}.get(format_name, 0)
    out = np.zeros(capacity, np.uint8)
    return out[
        : _encode_lines(graphs.offsets, graphs.indptr, graphs.sources, prefix, out)
    ].tobytes()


@kernel
def _encode_lines(offsets: Array, indptr: Array, sources: Array, prefix: int, out: Array) -> int:
    """Encode the graphs into the zero-filled `out`, and return the byte count."""
    end = 0
    for graph in range(len(offsets) - 1):
        offset = offsets[graph]
        n = offsets[graph + 1] - offset
        out[end] = prefix
        start = end + (prefix > 0)
        marker_count = 0 if n < 63 else 1 if n < 63 * 64**2 else 2
        position = _write_bits(out, 6 * start, (1 << 6 * marker_count) - 1, 6 * marker_count)
        position = _write_bits(out, position, n, max(6, 18 * marker_count))
        if prefix == _SPARSE:
            position = _write_sparse6(indptr, sources, offset, n, out, position)
        else:
            for v in range(n):
                for arc in range(indptr[offset + v], indptr[offset + v + 1]):
                    u = sources[arc] - offset
                    if prefix or u < v:
                        _write_bits(
                            out, position + (u * n + v if prefix else v * (v - 1) // 2 + u), 1, 1
                        )
            position += n * n if prefix else n * (n - 1) // 2
        end = (position + 5) // 6
        for byte in range(start, end):
            out[byte] += _BIAS
        out[end] = _NEWLINE
        end += 1
    return end


@kernel
def _write_sparse6(
    indptr: Array, sources: Array, offset: int, n: int, out: Array, position: int
) -> int:
    """Write one graph's sparse6 body at bit `position`, and return the next bit position."""
    width = 0
    while 1 << width < n:
        width += 1
    current = 0
    for v in range(n):
        for arc in range(indptr[offset + v], indptr[offset + v + 1]):
            u = sources[arc] - offset
            if u <= v:
                if v > current + 1:
                    position = _write_bits(out, position, 1 << width | v, width + 1)
                position = _write_bits(out, position, int(v == current + 1) << width | u, width + 1)
                current = v
    padding = -position % 6
    # Here, padding of all ones would decode as a self-loop, so it starts with a zero bit.
    needs_zero = n == 1 << width and current == n - 2 and padding > width
    return _write_bits(out, position, (1 << (padding - int(needs_zero))) - 1, padding)


@kernel
def _write_bits(out: Array, position: int, value: int, bits: int) -> int:
    """Write `value` at bit `position`, six bits per byte, and return the next bit position."""
    for bit in range(position, position + bits):
        out[bit // 6] |= (value >> (position + bits - 1 - bit) & 1) << (5 - bit % 6)
    return position + bits
