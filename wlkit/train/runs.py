"""Run directories: created exclusively, written atomically, and resumed only by the same run."""

import json
import os
import re
from dataclasses import replace
from hashlib import blake2b
from pathlib import Path
from typing import Any

import numpy as np

from wlkit.errors import InputError, format_option
from wlkit.graphs import Graph
from wlkit.io.files import prefix_errors, replace_atomically, write_bytes
from wlkit.models.spec import ModelSpec
from wlkit.records.base import to_json_value
from wlkit.runtime.kernels import Array
from wlkit.runtime.user_code.importing import read_source_files
from wlkit.wl.color.arcs import compute_initial_colors

RUN_VERSION = 2


def open_run(
    out: str | os.PathLike[str], kind: str, identity: dict[str, Any], resume: bool
) -> Path:
    """Create the run directory `out` with its manifest, or validate it if `resume` is set.

    `identity` holds everything that the results depend on. `kind` is the name of the format.
    """
    directory = Path(out)
    manifest = directory / "run.json"
    expected = to_json_value({"format": kind, "version": RUN_VERSION, **identity})
    with prefix_errors(directory):
        if resume and manifest.exists():
            stored = read_json(manifest) | {"version": RUN_VERSION}
            if changed := [key for key in expected if stored.get(key) != expected[key]]:
                raise InputError(
                    f"the stored run has different {', '.join(changed)}; see its run.json"
                )
            return directory
        directory.mkdir(parents=True, exist_ok=True)
        if manifest.exists():
            raise InputError(
                f"a run already exists here; pass {format_option('resume', True)} to continue it, "
                f"or another {format_option('out')}"
            )
        if any(not entry.name.endswith(".part") for entry in directory.iterdir()):
            raise InputError(
                f"the directory is not empty; pass a new one as {format_option('out')}"
            )
        with replace_atomically(manifest, exclusive=True) as temporary_path:
            temporary_path.write_text(json.dumps(expected, indent=1))
    return directory


def restore_v1_inputs(graphs: Graph, out: str | os.PathLike[str]) -> Graph:
    """Return `graphs` as a version 1 run encoded them, if `out` holds such a run.

    Version 1 gave a user's model no fields and one-hot encoded all labels, and a resumed run must
    do the same. Removing the labels' names prevents them from being passed through as features.
    """
    manifest = Path(out) / "run.json"
    if not manifest.exists() or read_json(manifest).get("version") != 1:
        return graphs
    node_labels, edge_labels = (
        x and replace(x, names=()) for x in (graphs.node_labels, graphs.edge_labels)
    )
    return replace(graphs, node_labels=node_labels, edge_labels=edge_labels, fields={})


def read_json(path: Path) -> dict[str, Any]:
    """Read a run's JSON file, and validate its format version."""
    with prefix_errors(path):
        document = json.loads(path.read_bytes())
        if not isinstance(document, dict):
            raise InputError("expected a JSON object written by wlkit")
    require_version(document.get("version", RUN_VERSION), path)
    return document


def write_json(path: Path, document: dict[str, Any]) -> None:
    write_bytes(path, json.dumps(document, indent=1).encode())


def require_version(version: object, path: Path) -> None:
    """Raise `InputError` if this release cannot read format `version`."""
    if version not in range(1, RUN_VERSION + 1):
        raise InputError(
            f"{path} has format version {version}; this wlkit reads up to {RUN_VERSION}. "
            "Upgrade wlkit"
        )


def make_directory_name(model_name: str) -> str:
    """Return a safe directory name, with a hash where needed to keep model names distinct."""
    if re.fullmatch(r"[a-z0-9][a-z0-9-]*", model_name):
        return model_name
    slug = re.sub(r"[^A-Za-z0-9]+", "-", model_name.rpartition(":")[2]).strip("-")[:40]
    return f"{slug}-{blake2b(model_name.encode(), digest_size=3).hexdigest()}"


def compute_checksum(graphs: Graph, *arrays: Array) -> str:
    """Return a hex digest of the structure and labels of `graphs`, and of `arrays`."""
    edge_labels = graphs.edge_labels
    hashed_arrays = [
        graphs.offsets,
        graphs.indptr,
        graphs.sources,
        compute_initial_colors(graphs),
        *arrays,
    ]
    digest = blake2b(digest_size=16)
    for array in hashed_arrays + ([edge_labels.hashes[edge_labels.codes]] if edge_labels else []):
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def compute_model_identity(spec: ModelSpec) -> str:
    """Return a model's name with a checksum of its source, so that edits prevent resuming."""
    source = spec.source
    if not isinstance(source, str):
        return getattr(source, "__qualname__", None) or repr(source).partition(" at 0x")[0]
    code = b"".join(read_source_files(source).values()) if spec.is_user_defined else b""
    name = f"{source.rpartition(':')[2]} {blake2b(code, digest_size=16).hexdigest()}"
    return (name if code else source) + (f" {dict(spec.arguments)}" if spec.arguments else "")
