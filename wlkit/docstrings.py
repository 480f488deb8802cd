"""Hold the descriptions of parameters that several public functions share."""

from collections.abc import Callable
from inspect import cleandoc, signature
from typing import Any

_SHARED_PARAMETERS = {
    "wl": """str, Refinement or a list of them
    The WL tests, such as "1-wl,2-fwl". By default 1-WL and, for graphs with coordinates,
    the geometric tests.""",
    "models": """model, list of models, or dict from display names to models
    Each is a built-in name, "file.py:factory", "package.module:factory", a saved run, a
    factory or a torch module. A string may be a comma-separated list, or "none".""",
    "model": """str, path, factory or torch module
    A built-in name, "file.py:factory", "package.module:factory", a saved run, a function
    that returns your module, or the module.""",
    "example": """PyG Data, HeteroData or Batch, or the path of an .npz file of its arrays, optional
    An input of your model. It declares the fields, their widths, dtypes and valid values.""",
    "domain": """str or list of str, optional
    The graphs that the model is meant for: "undirected" or "directed", "connected", "no-loops",
    "max-nodes:N", "max-degree:N". wlkit generates no other graph, and refuses yours outside it.""",
    "layers": """int
    The depth of built-in models, and of a factory that requires `num_layers`.""",
    "readout": """{"sum", "mean", "max"}
    The readout that pools node embeddings, for a model that has none of its own.""",
    "weights": """{"fresh", "given"} or a safetensors file, optional
    "fresh" analyses the architecture over all weights. "given" analyses the weights that the
    module holds, and a file those that it stores.""",
    "seed": """int
    The seed of all random choices.""",
    "device": """str
    "cpu", "cuda" or "cuda:N".""",
    "cluster": """str, optional
    The address of a Dask scheduler to distribute the work to.""",
    "node_attr": """str, optional
    The attribute that labels nodes. By default, the one that the format declares.""",
    "edge_attr": """str, optional
    The attribute that labels edges. By default, the one that the format declares.""",
    "directed": """bool, optional
    Whether edges have a direction. By default, as the source declares.""",
    "node_labels": """bool
    False drops the node labels that the format declares.""",
    "edge_labels": """bool
    False drops the edge labels that the format declares.""",
    "format": """str, optional
    A file's format, such as "graph6" or "csv". By default, inferred from its extension.""",
    "smiles": """str, optional
    A table's column of SMILES strings. By default, the one with "smiles" in its name.""",
    "molecule_features": """{"pyg", "ogb"}, optional
    The library whose atom and bond indices a molecule gets. By default, PyG.""",
    "nodes": """path, optional
    A node table that accompanies an edge table.""",
    "graph_column": """str, optional
    The column that identifies each row's graph, in a table of many graphs.""",
    "cutoff": """float, optional
    Replace the edges by those between the nodes whose coordinates lie within this distance.""",
}


def with_shared_docs[F: Callable[..., Any]](function: F) -> F:
    """Replace "{shared}" in a docstring by the shared parameters that it does not describe."""
    text = cleandoc(function.__doc__ or "")
    described = {
        name for line in text.splitlines() for name in line.partition(" : ")[0].split(", ")
    }
    names = [
        name
        for name in signature(function).parameters
        if name in _SHARED_PARAMETERS.keys() - described
    ]
    function.__doc__ = text.replace(
        "{shared}", "\n".join(f"{n} : {_SHARED_PARAMETERS[n]}" for n in names)
    )
    return function
