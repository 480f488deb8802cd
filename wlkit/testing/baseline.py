"""Store a model's capabilities in a baseline file, and detect regressions from it."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from itertools import compress
from pathlib import Path

import numpy as np

from graph_zoo import GEOMETRIC_PAIRS, PAIRS
from wlkit.analysis import replay
from wlkit.analysis.check.api import check_model
from wlkit.analysis.compare.api import compare_pairs, read_pair
from wlkit.analysis.model_building import build_analyzer
from wlkit.data.features import TooManyLabelsError
from wlkit.docstrings import with_shared_docs
from wlkit.errors import InputError, format_count
from wlkit.graphs import Graph, Items, ReadOptions, concat_graphs
from wlkit.graphs.domain import DomainLike
from wlkit.io import read_graphs
from wlkit.io.files import decode_text, prefix_errors, read_bytes, wrap_parser_errors, write_bytes
from wlkit.models.settings import ModelSettings, Weights
from wlkit.models.spec import Example, Model, ModelSpec, parse_model
from wlkit.records.check import CheckResult
from wlkit.report.api import to_text
from wlkit.testing.assertions import format_replay_lines
from wlkit.verification.pair_sets import PairSet
from wlkit.verification.properties import probes
from wlkit.wl.color.one_wl import ONE_WL

FORMAT = "wlkit-baseline"
VERSION = 2
CANDIDATE_PAIRS = (
    *(name for name, pair in PAIRS.items() if pair.weakest and not pair.roots),
    *(f"paths:{rounds}" for rounds in range(2, 7)),
)
CANDIDATE_GEOMETRIC_PAIRS = tuple(name for name, pair in GEOMETRIC_PAIRS.items() if pair.weakest)


@dataclass(frozen=True)
class Baseline:
    """The contents of a baseline file. Version 1 has only `separated`."""

    separated: list[str]  # names of zoo pairs
    faults: list[str] | None = None
    reads: list[str] = field(default_factory=list)
    unused_parameters: list[str] | None = None
    rounds: dict[str, int] = field(default_factory=dict)  # test name -> rounds matched
    symmetry: dict[str, str] = field(default_factory=dict)  # motion -> status; may be absent


@with_shared_docs
def assert_baseline(
    model: Model,
    path: str | os.PathLike[str],
    update: bool = False,
    *,
    example: Example = None,
    domain: DomainLike = None,
    layers: int = 3,
    readout: str = "sum",
    weights: Weights = None,
    seed: int = 0,
    device: str = "cpu",
) -> list[str]:
    """Fail if the model has regressed from the baseline file at `path`.

    A regression is a zoo pair that is no longer separated, an input or a parameter that is no
    longer used, fewer matched rounds of a test, a broken symmetry, or a new fault.

    Parameters
    ----------
    path : str or path
        The baseline, a JSON file.
    update : bool
        Rewrite the file with the model's current results.
    weights : {"fresh", "given"} or a safetensors file, optional
        The default, "fresh", analyses the architecture; the others analyse fixed weights.
    {shared}

    Returns
    -------
    list of str
        The names of the zoo pairs that the model separates.

    Examples
    --------
    >>> assert_baseline("gin", "gin.json", update=True)  # doctest: +SKIP
    """
    __tracebackhide__ = True
    path = Path(path)
    spec = parse_model(model, example, domain)
    settings = ModelSettings(layers, readout, seed, device, weights or "fresh")
    if not update and not path.exists():
        raise AssertionError(
            f"there is no baseline {path}; write it with pytest --wlkit-update-baseline"
        )
    expected = None if update else _read_baseline(path)
    check_result = None
    if expected is None or expected.faults is not None:
        check_result = check_model(spec, None, None, None, settings)
    is_geometric = check_result is not None and check_result.symmetry is not None
    candidates = CANDIDATE_GEOMETRIC_PAIRS if is_geometric else CANDIDATE_PAIRS
    actual = Baseline(
        _find_separated_pairs(spec, expected.separated if expected else candidates, settings)
    )
    if check_result is not None:
        actual = _add_check_result(actual, check_result)
    if expected is None:
        path.parent.mkdir(parents=True, exist_ok=True)
        document = {"format": FORMAT, "version": VERSION, **asdict(actual)}
        write_bytes(path, f"{json.dumps(document, indent=2)}\n".encode())
    elif regressions := list(_iter_regressions(expected, actual)):
        raise AssertionError(
            f"the model is worse than {path}:\n  " + "\n  ".join(regressions) + "\n\n"
            f"{_format_evidence(spec, expected, actual, check_result, settings)}\n"
            "If this change is intended, run pytest --wlkit-update-baseline"
        )
    return actual.separated


def _find_separated_pairs(
    spec: ModelSpec, names: Sequence[str], settings: ModelSettings
) -> list[str]:
    """Return the sorted names of those zoo pairs among `names` that the model separates.

    The pairs are grouped by their node labels, so a factory is called once per label set.
    """
    pairs_by_labels: dict[object, dict[str, Graph]] = {}
    for name in names:
        pair = read_graphs(name)
        if spec.domain.mask_graphs(pair).all() and not (
            pair.directed and spec.domain.directed is False
        ):
            pairs_by_labels.setdefault(pair.node_labels and pair.node_labels.values, {})[name] = (
                pair
            )
    separated: list[str] = []
    for pairs in pairs_by_labels.values():
        graphs = concat_graphs(list(pairs.values()))
        with suppress(TooManyLabelsError):
            analyzer = build_analyzer(spec, graphs, settings)
            if analyzer.model.adapter.schema.takes_links:
                return []  # the pairs are whole graphs
            is_accepted = probes.find_accepted_graphs(
                analyzer.model, analyzer.model.adapter.encode_graphs(graphs)
            )
            is_separated = is_accepted[::2] & is_accepted[1::2]
            query_pairs = np.arange(len(graphs)).reshape(-1, 2)[is_separated]
            classification = analyzer.classify_pairs(
                Items(graphs), PairSet.from_pairs(len(graphs), query_pairs)
            )
            for unseparated in (classification.collapsed, classification.inconclusive):
                is_separated[unseparated.find_item_indices() // 2] = False
            if not analyzer.is_comparable_to_wl:
                is_separated &= ONE_WL.separate_pairs(Items(graphs))
            separated += compress(pairs, is_separated)
    return sorted(separated)


def _add_check_result(baseline: Baseline, check_result: CheckResult) -> Baseline:
    """Return `baseline` with the faults, input usage and matched rounds of `check_result`."""
    matched_rounds = {
        name: level.matched
        for name, level in check_result.levels.items()
        if level.status == "matches" or name == "1-wl"
    }
    return replace(
        baseline,
        faults=[*check_result.method.faults, *([] if check_result.finite else ["not finite"])],
        reads=[name for name, is_read in check_result.reads.by_name.items() if is_read],
        symmetry=check_result.symmetry or {},
        unused_parameters=list(check_result.unused_parameters),
        rounds={
            name: min(rounds, check_result.depth or rounds)
            for name, rounds in matched_rounds.items()
            if rounds
        },
    )


def _iter_regressions(expected: Baseline, actual: Baseline) -> Iterator[str]:
    """Yield a sentence for each respect in which `actual` is worse than `expected`."""
    differences = {
        "it is now": set(actual.faults or ()) - set(expected.faults or ()),
        "it lost the pairs": set(expected.separated) - set(actual.separated),
        "it no longer respects": {
            name
            for name, status in expected.symmetry.items()
            if status != "broken" and actual.symmetry.get(name) == "broken"
        },
        "it no longer reads": set(expected.reads) - set(actual.reads),
        "it no longer uses": set(actual.unused_parameters or ())
        - set(expected.unused_parameters or ()),
    }
    yield from (
        f"{description} {', '.join(sorted(names))}"
        for description, names in differences.items()
        if names
    )
    for test, rounds in expected.rounds.items() if not actual.faults else ():
        if test not in actual.rounds:
            yield f"it no longer matches {test}"
        elif actual.rounds[test] < rounds:
            matched = format_count(actual.rounds[test], "round")
            yield f"it matches {matched} of {test}, and matched {rounds}"


def _format_evidence(
    spec: ModelSpec,
    expected: Baseline,
    actual: Baseline,
    check_result: CheckResult | None,
    settings: ModelSettings,
) -> str:
    """Return the `compare` report of the smallest lost pair, or else the `check` report."""
    lost_pairs = [name for name in expected.separated if name not in actual.separated]
    if check_result and (actual.faults or actual.symmetry != expected.symmetry or not lost_pairs):
        arguments = ["check", replay.format_model_argument(spec)]
        return f"{to_text(check_result)}\n\n{format_replay_lines(arguments, spec, settings)}"
    name = min(lost_pairs, key=lambda name: read_graphs(name).num_nodes)
    result = compare_pairs(
        [read_pair(name, None, ReadOptions())], [spec], "1-wl", settings, ReadOptions()
    )
    arguments = ["compare", name, "--models", replay.format_model_argument(spec)]
    return f"The smallest lost pair is {name}:\n\n{to_text(result)}\n\n" + format_replay_lines(
        arguments, spec, settings
    )


def _read_baseline(path: Path) -> Baseline:
    """Read a baseline file of version 1 or 2."""
    with prefix_errors(path), wrap_parser_errors("baseline data"):
        document = json.loads(decode_text(read_bytes(path)))
        format_name, version = document.pop("format"), document.pop("version")
        if format_name != FORMAT or version not in (1, VERSION):
            raise InputError(
                f"the file has format {format_name}, version {version}; "
                f"this wlkit reads {FORMAT} up to version {VERSION}"
            )
        return Baseline(
            **{
                key: document[key]
                for key in Baseline.__annotations__
                if key == "separated" or (version > 1 and (key != "symmetry" or key in document))
            }
        )
