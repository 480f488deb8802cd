"""Build a command line and a pytest case that reproduce a finding."""

import os
import shlex
import tempfile
from typing import Any

import numpy as np

from wlkit.data.features import are_model_inputs
from wlkit.errors import InputError
from wlkit.graphs import Graph
from wlkit.graphs.positions import has_positions
from wlkit.graphs.pyg import flatten_arrays
from wlkit.io import write_graphs
from wlkit.models.settings import ModelSettings
from wlkit.models.spec import ModelSpec


def format_model_argument(spec: ModelSpec) -> str:
    """Return the model as the command line names it, or a placeholder if it has no such name."""
    return spec.cli_argument or "FILE.py:FACTORY"


def format_roots_option(roots: Any) -> list[str]:
    """Return the arguments `--roots A:B` for two nodes or links, or none if `roots` is None."""
    if roots is None:
        return []
    return ["--roots", ":".join(",".join(map(str, np.atleast_1d(root))) for root in roots)]


def collect_nondefault_options(spec: ModelSpec, settings: ModelSettings) -> dict[str, Any]:
    """Return the non-default settings, the domain and the example, by option name.

    An example that is held in memory is saved to a temporary file.
    """
    options = {
        key: value for key, value in vars(settings).items() if value != getattr(ModelSettings, key)
    }
    if spec.domain.terms:
        options["domain"] = ",".join(spec.domain.terms)
    if spec.example is None:
        return options
    if isinstance(spec.example, str | os.PathLike):
        return options | {"example": os.fspath(spec.example)}
    return options | {"example": _save_temporary_arrays(flatten_arrays(spec.example))}


def format_command(arguments: list[str], options: dict[str, Any]) -> str:
    """Return the shell command `wlkit ARGUMENTS --KEY VALUE ...`, quoted as needed."""
    flags = [token for key, value in options.items() for token in (f"--{key}", str(value))]
    return shlex.join(["wlkit", *arguments, *flags])


def save_temporary_graph(graph: Graph) -> str:
    """Save `graph` so that a model gets the same inputs from the file, and return the path.

    The file outlives the process. Return the placeholder "FILE" if no format can hold the graph.
    """
    arrays = {name: field.values for name, field in graph.fields.items()}
    labels = {"x": graph.node_labels, "edge_attr": graph.edge_labels}
    missing_labels = {
        name: column for name, column in labels.items() if column and name not in arrays
    }
    if all(map(are_model_inputs, missing_labels.values())):
        for name, column in missing_labels.items():
            assert column.numeric_rows is not None
            arrays[name] = column.numeric_rows[column.codes]
        structure = {
            "edge_index": graph.arcs.T.astype(np.int64),
            "num_nodes": np.array(graph.num_nodes),
        }
        return _save_temporary_arrays(arrays | structure)
    return save_temporary_json(graph)


def save_temporary_json(graphs: Graph) -> str:
    """Save `graphs` with their labels and coordinates; return the path, or "FILE" on failure."""
    path = _create_temporary_file(".json")
    try:
        write_graphs(graphs, path)
    except InputError:
        return "FILE"
    return path


def format_pytest_case(spec: ModelSpec, graphs: Graph, options: dict[str, Any]) -> str:
    """Return the source of a test that fails until the model separates the two `graphs`."""
    lines = [f"model = {format_model_argument(spec)!r}"]
    for name, graph in zip("ab", graphs, strict=True):
        nx_graph = graph.to_networkx()
        edges = sorted(nx_graph.edges(data=True)) if graph.edge_labels else sorted(nx_graph.edges)
        lines += [f"{name} = nx.empty_graph({len(nx_graph)})", f"{name}.add_edges_from({edges})"]
        if graph.node_labels:
            colors = graph.node_labels.tolist()
            lines.append(f'nx.set_node_attributes({name}, dict(enumerate({colors})), "label")')
        if has_positions(graph):
            points = graph.fields["pos"].values.tolist()
            lines.append(f'nx.set_node_attributes({name}, dict(enumerate({points})), "pos")')
            lines.append(f'{name}.graph["pos_attr"] = "pos"')
    labels_by_option = {"node_attr": graphs.node_labels, "edge_attr": graphs.edge_labels}
    options = options | {key: "label" for key, labels in labels_by_option.items() if labels}
    arguments = "".join(f", {key}={value!r}" for key, value in options.items())
    lines.append(f"assert_distinguishes(model, a, b{arguments})")
    return (
        "import networkx as nx\n"
        "from wlkit.testing import assert_distinguishes\n\n\n"
        "def test_separates_the_smallest_counterexample():\n"
    ) + "".join(f"    {line}\n" for line in lines)


def _save_temporary_arrays(arrays: dict[str, Any]) -> str:
    """Save `arrays` to a new .npz file, and return its path."""
    path = _create_temporary_file(".npz")
    np.savez(path, **arrays)
    return path


def _create_temporary_file(suffix: str) -> str:
    descriptor, path = tempfile.mkstemp(suffix, "wlkit-")
    os.close(descriptor)
    return path
