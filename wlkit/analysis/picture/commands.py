"""Build the `wlkit compare` command that reproduces one pair of a suite or an audit."""

import os
from collections.abc import Sequence
from contextvars import copy_context
from dataclasses import replace
from typing import Any, NamedTuple, Self

from wlkit.analysis import replay
from wlkit.errors import format_option, in_cli
from wlkit.graphs import ReadOptions
from wlkit.models.settings import ModelSettings
from wlkit.models.spec import ModelSpec


class GraphOrigin(NamedTuple):
    """The command-line source of some graphs: a range of one source, or one file per graph."""

    sources: tuple[str, ...] = ()  # empty for graphs in memory
    offset: int = 0  # the index of the first graph, if there is one source

    @classmethod
    def from_source(cls, source: object, offset: int = 0) -> Self:
        """Return the origin of the graphs of `source`, which is empty for graphs in memory."""
        return cls((os.fspath(source),), offset) if isinstance(source, str | os.PathLike) else cls()


def build_compare_command(
    origin: GraphOrigin,
    graph_indices: Sequence[int],
    roots: Any,
    spec_or_test: ModelSpec | str,
    settings: ModelSettings,
    read_options: ReadOptions,
) -> str | None:
    """Return the command for a model or a named test, or None if the graphs cannot be reread."""
    if not origin.sources or "-" in origin.sources:
        return None
    if len(origin.sources) > 1:
        arguments = [origin.sources[index] for index in graph_indices]
    else:
        arguments = [
            "{}@{},{}".format(origin.sources[0], *(origin.offset + g for g in graph_indices))
        ]
    arguments += replay.format_roots_option(roots) + copy_context().run(
        _format_read_options, read_options
    )
    if isinstance(spec_or_test, str):
        return replay.format_command(
            ["compare", *arguments], {"wl": spec_or_test, "models": "none"}
        )
    if not (spec_or_test.example is None or isinstance(spec_or_test.example, str | os.PathLike)):
        spec_or_test = replace(spec_or_test, example="EXAMPLE.npz")
    if not spec_or_test.is_user_defined:
        spec_or_test = replace(spec_or_test, example=None)
        settings = replace(settings, weights=None) if settings.checkpoint else settings
    options = {
        "models": replay.format_model_argument(spec_or_test)
    } | replay.collect_nondefault_options(spec_or_test, settings)
    return replay.format_command(["compare", *arguments], options)


def _format_read_options(read_options: ReadOptions) -> list[str]:
    """Return the non-default options as flags. It sets `in_cli`, so use a copied context."""
    in_cli.set(True)
    return [
        argument
        for name, value in read_options.overrides.items()
        for argument in (
            [format_option(name, value)]
            if isinstance(value, bool)
            else [format_option(name), value]
        )
    ]
