"""Compute the fingerprints of whole sources, one chunk of graphs at a time."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from wlkit.graphs import Graph, ReadOptions
from wlkit.graphs.positions import has_positions
from wlkit.io import stream_graphs
from wlkit.runtime.cluster import run_tasks
from wlkit.wl.api import hash_graphs
from wlkit.wl.registry import parse_tests

_MAX_CHUNK_NODE_PAIRS = 2**16  # per task sent to a cluster


class FingerprintChunk(NamedTuple):
    """The fingerprints of consecutive graphs of one source."""

    source: str
    start: int  # the index of the first graph in the source
    columns: list[list[str]]  # one column per test, with one fingerprint per graph
    notes: tuple[str, ...]


def stream_fingerprints(
    sources: Sequence[str],
    tests: Sequence[str],
    rounds: int | None,
    device: str,
    cluster: str | None,
    read_options: ReadOptions,
) -> Iterator[FingerprintChunk]:
    """Yield the fingerprints of `sources` in order. Each note of a source appears once."""
    parse_tests(tests)  # rejects an unknown test before any source is read

    def iter_tasks() -> Iterator[tuple[Any, ...]]:
        for source in sources:
            start, reported_notes = 0, set[str]()
            for batch in stream_graphs(source, read_options):
                for graphs in (
                    batch.iter_chunks(batch.sizes**2, _MAX_CHUNK_NODE_PAIRS) if cluster else [batch]
                ):
                    position_notes = ["fingerprints ignore coordinates"] * has_positions(graphs)
                    notes = tuple(
                        note
                        for note in (*graphs.notes, *position_notes)
                        if note not in reported_notes
                    )
                    yield FingerprintChunk(source, start, [], notes), graphs, tests, rounds, device
                    start, reported_notes = start + len(graphs), reported_notes.union(notes)

    return run_tasks(_hash_chunk, iter_tasks(), cluster)


def _hash_chunk(
    chunk: FingerprintChunk, graphs: Graph, tests: Sequence[str], rounds: int | None, device: str
) -> FingerprintChunk:
    """Return `chunk` with its `columns` set to the fingerprints of `graphs`."""
    return chunk._replace(
        columns=[hash_graphs(graphs, test, rounds, device=device) for test in tests]
    )
