"""Assert that a model of coordinates respects rigid motions."""

from wlkit.analysis import replay
from wlkit.analysis.check.api import load_user_graphs
from wlkit.analysis.check.geometry import list_required_motions, require_position_input
from wlkit.analysis.check.probing import probe_model
from wlkit.docstrings import with_shared_docs
from wlkit.graphs import Graphs, ReadOptions
from wlkit.models.settings import ModelSettings, Weights
from wlkit.models.spec import Example, Model, parse_model
from wlkit.records.symmetry import MotionResult
from wlkit.report.views.symmetry import describe_motion
from wlkit.testing.assertions import format_replay_lines
from wlkit.verification.properties.symmetry import check_symmetry


@with_shared_docs
def assert_equivariant(
    model: Model,
    symmetry: str = "se3",
    *,
    graphs: Graphs = None,
    example: Example = None,
    layers: int = 3,
    weights: Weights = None,
    seed: int = 0,
    device: str = "cpu",
    cutoff: float | None = None,
) -> dict[str, MotionResult]:
    """Fail unless every output of the model is invariant or equivariant under rigid motions.

    Parameters
    ----------
    symmetry : {"se3", "e3"}
        Translation and rotation, and for "e3" reflection too.
    graphs : str, path, a list of them, or graphs, optional
        Your graphs with coordinates, which are tested in addition to wlkit's point clouds.
    weights : {"fresh", "given"} or a safetensors file, optional
        The default, "fresh", analyses the architecture; the others analyse fixed weights.
    {shared}

    Returns
    -------
    dict
        The result for "translation", "rotation" and "reflection". Its `status` is "invariant",
        "equivariant" or "broken".

    Examples
    --------
    >>> assert_equivariant("schnet", "e3")["rotation"].status
    'invariant'
    """
    __tracebackhide__ = True
    required_motions = list_required_motions(symmetry)
    spec = parse_model(model, example)
    settings = ModelSettings(layers, seed=seed, device=device, weights=weights or "fresh")
    user_graphs = load_user_graphs(graphs, ReadOptions(cutoff=cutoff))
    analyzer = probe_model(spec, user_graphs, settings).analyzer
    require_position_input(analyzer.model)
    results = check_symmetry(analyzer, user_graphs)
    if broken := [name for name in required_motions if results[name].status == "broken"]:
        lines = [f"{spec.name} does not respect {' and '.join(broken)}"]
        for name in broken:
            lines += [f"{name}: {describe_motion(results[name])}", results[name].source_line or ""]
        arguments = ["check", replay.format_model_argument(spec), "--symmetry", symmetry]
        if user_graphs is not None and (graph := results[broken[0]].graph) is not None:
            arguments += ["--graphs", replay.save_temporary_graph(graph)]
        raise AssertionError(
            "\n".join([*lines, "", format_replay_lines(arguments, spec, settings)])
        )
    return results
