"""Define the options that several commands share."""

from collections.abc import Callable
from typing import Any

import click

type Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def compose_decorators(*decorators: Decorator) -> Decorator:
    """Return a decorator equivalent to stacking `decorators` from top to bottom."""

    def apply(function: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def drop_unset(options: dict[str, Any]) -> dict[str, Any]:
    """Return only the options that the user set, so that each default is defined once, in wlkit."""
    return {name: value for name, value in options.items() if value is not None}


def _build_negative_flag(flag: str, name: str, help_text: str) -> Decorator:
    """Return a flag that sets the parameter `name` to False, and otherwise leaves it None."""
    return click.option(
        flag,
        name,
        is_flag=True,
        callback=lambda _, __, is_set: False if is_set else None,
        help=help_text,
    )


def build_models_option(default: str, allow_none: bool = True) -> Decorator:
    """Return the --models option, with `default` in its help text."""
    return click.option(
        "--models",
        metavar="LIST",
        help=(
            f"Built-in names, file.py:factory, package.module:factory{', or none' * allow_none}. "
            f"Also NAME=file.py:factory(key=value). Default: {default}."
        ),
    )


def build_features_option(default: str) -> Decorator:
    """Return the --features option, with `default` in its help text."""
    return click.option(
        "--features",
        type=click.Choice(["labels", "degree", "constant", "attributes", "values"]),
        help=f"The input features of the nodes. Default: {default}.",
    )


wl = click.option(
    "--wl",
    metavar="LIST",
    help="WL tests: 1-wl (default), k-fwl, k-wl, sswl, geo-angle, TEST+ENCODING, file.py:name...",
)
layers = click.option(
    "--layers", type=int, metavar="N", help="Depth of the built-in models. Default: 3."
)
readout = click.option(
    "--readout",
    type=click.Choice(["sum", "mean", "max"]),
    help="How node embeddings are pooled. Default: sum.",
)
level = click.option(
    "--level",
    type=click.Choice(["graph", "node", "link"]),
    help="Which items are compared. Default: graph.",
)
seed = click.option("--seed", type=int, metavar="N", help="The random seed. Default: 0.")
device = click.option("--device", metavar="NAME", help="cpu (default), cuda or cuda:N.")
weights = click.option(
    "--weights",
    metavar="FILE",
    help="Analyse your model with these safetensors weights, or with its factory's ('given'). "
    "Default: analyse the architecture, over all weights.",
)
example = click.option(
    "--example",
    metavar="FILE",
    help="An .npz file of one input's arrays, which declares your model's inputs.",
)
domain = click.option(
    "--domain",
    metavar="LIST",
    help="The graphs that the model is meant for: undirected or directed, connected, no-loops, "
    "max-nodes:N, max-degree:N.",
)
cluster = click.option(
    "--cluster", metavar="ADDRESS", help="Distribute the work to this Dask scheduler."
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
run_directory = compose_decorators(
    click.option("--out", metavar="DIR", help="Store the run in this new directory."),
    click.option("--resume", is_flag=True, help="Resume an interrupted run."),
)
model_options = compose_decorators(
    build_models_option("gin,gcn,gcn-mean,sage-max,gat"), layers, readout, weights, seed, device
)
read_options = compose_decorators(
    click.option("--node-attr", metavar="NAME", help="The attribute that labels nodes."),
    click.option("--edge-attr", metavar="NAME", help="The attribute that labels edges."),
    click.option("--directed/--undirected", default=None, help="Default: as the file declares."),
    _build_negative_flag(
        "--no-node-labels", "node_labels", "Drop the node labels that the format declares."
    ),
    _build_negative_flag(
        "--no-edge-labels", "edge_labels", "Drop the edge labels that the format declares."
    ),
    click.option("--format", metavar="NAME", help="The file format. Default: by extension."),
    click.option(
        "--smiles", metavar="COLUMN", help="The column of SMILES strings. Default: by its name."
    ),
    click.option(
        "--molecule-features",
        metavar="pyg|ogb",
        help="Whose atom and bond indices a molecule gets. Default: pyg.",
    ),
    click.option("--nodes", metavar="FILE", help="A node table that accompanies an edge table."),
    click.option(
        "--graph-column", metavar="NAME", help="The column that identifies each row's graph."
    ),
    click.option("--cutoff", type=float, metavar="R", help="Join the nodes within distance R."),
)
