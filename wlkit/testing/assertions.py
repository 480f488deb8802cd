"""Provide assertions whose failures show the pair, the source location and a replay command."""

import os
import shlex
from typing import Any

from graph_zoo import PAIRS
from wlkit.analysis import replay
from wlkit.analysis.check.api import check_model, load_user_graphs
from wlkit.analysis.check.probing import measure_input_usage, probe_model
from wlkit.analysis.compare.api import Roots, compare_pairs, read_pair
from wlkit.docstrings import with_shared_docs
from wlkit.errors import suggest_name
from wlkit.graphs import GraphLike, Graphs, ReadOptions
from wlkit.graphs.domain import DomainLike
from wlkit.io import read_graphs
from wlkit.models.settings import ModelSettings, Weights
from wlkit.models.spec import Example, Model, ModelSpec, parse_model
from wlkit.records.check import CheckResult, InputUsage, Soundness
from wlkit.records.compare import Verdict
from wlkit.report.api import to_text
from wlkit.verification.properties.input_usage import find_unused_parameters
from wlkit.wl.api import distinguish
from wlkit.wl.registry import TestLike


def zoo_pairs(test: TestLike = "1-wl", rounds: int | None = 3, argument: str = "pair") -> Any:
    """Parametrise a pytest function over the names of the zoo pairs that a test separates.

    Parameters
    ----------
    test : str or Refinement
        A name such as "1-wl" or "2-fwl".
    rounds : int, optional
        Keep only the pairs that `test` separates within this many rounds. None sets no limit.
    argument : str
        The name of the test function's parameter that receives a pair's name.

    Examples
    --------
    >>> @zoo_pairs("1-wl", rounds=3)
    ... def test_separates(pair):
    ...     assert_distinguishes("gin", pair)
    """
    import pytest

    names = []
    for name, pair in PAIRS.items():
        if pair.weakest and not pair.roots:
            a, b = read_graphs(name)
            separating_round = distinguish(a, b, test).round
            if separating_round is not None and (rounds is None or separating_round <= rounds):
                names.append(name)
    return pytest.mark.parametrize(argument, names)


@with_shared_docs
def assert_distinguishes(
    model: Model,
    a: GraphLike,
    b: GraphLike = None,
    *,
    roots: Roots | None = None,
    example: Example = None,
    domain: DomainLike = None,
    layers: int = 3,
    readout: str = "sum",
    weights: Weights = None,
    seed: int = 0,
    device: str = "cpu",
    node_attr: str | None = None,
    edge_attr: str | None = None,
    directed: bool | None = None,
    node_labels: bool = True,
    edge_labels: bool = True,
    format: str | None = None,
    smiles: str | None = None,
    molecule_features: str | None = None,
    nodes: str | os.PathLike[str] | None = None,
    graph_column: str | None = None,
    cutoff: float | None = None,
) -> Verdict:
    """Fail unless the model separates two graphs.

    Parameters
    ----------
    a, b : graph, path or str
        Two graphs or files, or, in `a` alone, a pair of graphs or the name of a zoo pair.
    roots : pair of nodes or of links, optional
        Compare a node of each graph, `(0, 3)`, or a link of each, `((0, 2), (0, 3))`, by index.
    {shared}

    Returns
    -------
    Verdict

    Examples
    --------
    >>> assert_distinguishes("gin", "c4-vs-k4").verdict
    'separated'
    """
    __tracebackhide__ = True
    spec = parse_model(model, example, domain)
    settings = ModelSettings(layers, readout, seed, device, weights)
    read_options = ReadOptions.from_arguments(locals())
    if b is None and isinstance(a, tuple | list):
        a, b = a
    pair = read_pair(a, b, read_options)
    pair = pair if roots is None else pair._replace(roots=roots)
    result = compare_pairs([pair], [spec], "1-wl", settings, read_options)
    (verdict,) = result.pairs[0].models.values()
    if verdict.verdict != "separated":
        is_named_pair = isinstance(a, str) and b is None and not read_options.overrides
        sources = (
            [a]
            if is_named_pair
            else [replay.save_temporary_graph(pair.a), replay.save_temporary_graph(pair.b)]
        )
        arguments = ["compare", *sources, "--models", replay.format_model_argument(spec)]
        arguments += replay.format_roots_option(pair.roots)
        arguments += ["--directed"] if pair.a.directed or pair.b.directed else []
        raise AssertionError(
            f"the model does not separate {pair.name}: distance {verdict.distance:.1e}, "
            f"noise {verdict.noise:.1e}\n\n{to_text(result)}\n\n"
            + format_replay_lines(arguments, spec, settings)
        )
    return verdict


@with_shared_docs
def assert_invariant(
    model: Model,
    graphs: Graphs = None,
    *,
    example: Example = None,
    domain: DomainLike = None,
    layers: int = 3,
    readout: str = "sum",
    weights: Weights = None,
    seed: int = 0,
    device: str = "cpu",
    node_attr: str | None = None,
    edge_attr: str | None = None,
    directed: bool | None = None,
    node_labels: bool = True,
    edge_labels: bool = True,
    format: str | None = None,
    smiles: str | None = None,
    molecule_features: str | None = None,
    nodes: str | os.PathLike[str] | None = None,
    graph_column: str | None = None,
    cutoff: float | None = None,
) -> Soundness:
    """Fail unless the model is sound.

    A sound model is finite, deterministic and permutation invariant, and its output for a graph
    does not depend on the other graphs in the batch.

    Parameters
    ----------
    graphs : str, path, a list of them, or graphs, optional
        Your graphs, which are tested in addition to wlkit's probe graphs.
    {shared}

    Returns
    -------
    Soundness

    Examples
    --------
    >>> assert_invariant("gat").faults
    []
    """
    __tracebackhide__ = True
    spec = parse_model(model, example, domain)
    settings = ModelSettings(layers, readout, seed, device, weights)
    read_options = ReadOptions.from_arguments(locals())
    user_graphs = load_user_graphs(graphs, read_options)
    soundness = probe_model(spec, user_graphs, settings).analyzer.soundness
    if soundness.faults:
        arguments = ["check", replay.format_model_argument(spec)]
        if user_graphs is not None and soundness.graph is not None:
            arguments += ["--graphs", replay.save_temporary_graph(soundness.graph)]
        lines = [
            f"{spec.name} is {' and '.join(soundness.faults)}",
            soundness.culprit and f"source of the fault: {soundness.culprit}",
            soundness.evidence,
            *(f"unregistered parameter: {name}" for name in soundness.unregistered_parameters),
            soundness.error,
        ]
        raise AssertionError(
            "\n".join(filter(None, lines)) + f"\n\n{format_replay_lines(arguments, spec, settings)}"
        )
    return soundness


@with_shared_docs
def assert_reads(
    model: Model,
    *inputs: str,
    graphs: Graphs = None,
    example: Example = None,
    domain: DomainLike = None,
    layers: int = 3,
    readout: str = "sum",
    weights: Weights = None,
    seed: int = 0,
    device: str = "cpu",
) -> InputUsage:
    """Fail unless the model's output depends on each of these inputs.

    Parameters
    ----------
    *inputs : str
        Such as "x", "edge_attr", "edge_weight", "pos", "direction", or one column as "x[2]".
        For a heterogeneous model, also "x.user", "user" or "user__rates__item".
        An input without an index must be read in every column. By default, every input that
        the model accepts must be read.
    graphs : str, path, a list of them, or graphs, optional
        Your graphs, which show the inputs' shapes, dtypes and valid values.
    weights : {"fresh", "given"} or a safetensors file, optional
        The default, "fresh", analyses the architecture; the others analyse fixed weights.
    {shared}

    Returns
    -------
    InputUsage

    Examples
    --------
    >>> assert_reads("mpnn", "x", "edge_attr").edge_attr
    True
    """
    __tracebackhide__ = True
    spec = parse_model(model, example, domain)
    settings = ModelSettings(layers, readout, seed, device, weights or "fresh")
    user_graphs = load_user_graphs(graphs, ReadOptions())
    analyzer, probes, *_ = probe_model(spec, user_graphs, settings)
    usage = measure_input_usage(analyzer)
    problems = []
    for name in inputs or usage.fields:
        columns = {
            key: is_read
            for key, is_read in usage.by_name.items()
            if name in (key, key.partition("[")[0], key.partition(".")[0], f"{key}[0]")
        }
        if not columns:
            problems.append(
                f"does not accept {name}. {suggest_name(name, [*usage.fields, 'direction'])}"
            )
        if unread := [key for key, is_read in columns.items() if is_read is False]:
            problems.append(
                f"does not read {name if len(unread) == len(columns) else ', '.join(unread)}"
            )
        if unknown := [key for key, is_read in columns.items() if is_read is None]:
            problems.append(
                f"may not read {', '.join(unknown)}: only one valid value is known; "
                "pass an example that has a second"
            )
    if problems:
        lines = [f"{spec.name} {problem}" for problem in problems]
        if unused_names := find_unused_parameters(analyzer, probes):
            lines.append(f"unused parameters: {', '.join(unused_names)}")
        arguments = ["check", replay.format_model_argument(spec)]
        if user_graphs is not None:
            arguments += [
                "--graphs",
                replay.save_temporary_graph(probes[int(probes.sizes.argmax())]),
            ]
        raise AssertionError(
            "\n".join(lines) + f"\n\n{format_replay_lines(arguments, spec, settings)}"
        )
    return usage


@with_shared_docs
def assert_matches_wl(
    model: Model,
    test: TestLike = "1-wl",
    *,
    graphs: Graphs = None,
    example: Example = None,
    domain: DomainLike = None,
    layers: int | None = None,
    readout: str = "sum",
    weights: Weights = None,
    seed: int = 0,
    device: str = "cpu",
) -> CheckResult:
    """Fail unless the model is sound, and separates every pair that a test does at its depth.

    Parameters
    ----------
    test : str or Refinement
        A name such as "1-wl" or "sswl", or a test of your own.
    graphs : str, path, a list of them, or graphs, optional
        Your graphs, which are also tested as in `assert_invariant`.
    layers : int, optional
        The number of rounds of `test` that the model must match. By default, its measured depth.
    weights : {"fresh", "given"} or a safetensors file, optional
        The default, "fresh", analyses the architecture; the others analyse fixed weights.
    {shared}

    Returns
    -------
    CheckResult
        Its outcome is always "passed": an inconclusive outcome also fails the assertion.

    Examples
    --------
    >>> assert_matches_wl("gin").matched_level
    '1-wl'
    """
    __tracebackhide__ = True
    settings = ModelSettings(
        ModelSettings.layers if layers is None else layers, readout, seed, device, weights
    )
    result = check_model(
        parse_model(model, example, domain),
        test,
        layers,
        load_user_graphs(graphs, ReadOptions()),
        settings,
    )
    if not result.passed:
        verb = "does not match" if result.outcome == "failed" else "could not be shown to match"
        raise AssertionError(
            f"the model {verb} {result.expect}\n\n{to_text(result)}\n\n"
            + _format_replay_commands(str(result.command))
        )
    return result


def format_replay_lines(arguments: list[str], spec: ModelSpec, settings: ModelSettings) -> str:
    """Return the commands that reproduce a failure, given the arguments of a `wlkit` command."""
    return _format_replay_commands(
        replay.format_command(arguments, replay.collect_nondefault_options(spec, settings))
    )


def _format_replay_commands(command: str) -> str:
    """Return the replay line for `command`, and one for the current pytest test if there is one."""
    lines = f"Replay: {command}"
    if test_id := os.environ.get("PYTEST_CURRENT_TEST"):
        lines += f"\n    or: pytest {shlex.quote(test_id.rpartition(' ')[0])}"
    return lines
