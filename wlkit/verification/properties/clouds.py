"""Point clouds and rigid motions whose coordinates are exact in float64 and in the finite field."""

import re
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from wlkit.graphs import Graph
from wlkit.graphs.fields import Field
from wlkit.graphs.ragged import offsets_to_index
from wlkit.models.input_schema import POSITION_INPUT
from wlkit.models.under_test import ModelUnderTest
from wlkit.models.user.argument_names import resolve_alias
from wlkit.runtime.kernels import Array

# Rotations of infinite order, times `_DENOMINATOR`. The spatial one is that of the quaternion
# (1, 2, 2, 4), whose axis lies in no coordinate plane.
_DENOMINATOR = 25
_ROTATIONS = {2: [[7, -24], [24, 7]], 3: [[-15, 0, 20], [16, -15, 12], [12, 20, 9]]}
_GRID_STEP = _DENOMINATOR / 256  # so a rotated grid point is a multiple of 1 / 256
_SHIFT = (3.25, -5.5, 1.75)
_CLOUD_SIZES = (1, 2, 3, 4, 5, 7, 12)
_CLOUD_SCALES = (1, 0.25, 4)
_VECTOR_NAME = re.compile(r"(?i)v|.*(vel|vec|force|cell|lattice|normal|dipole|displacement).*")


class Motion(NamedTuple):
    """The map x -> matrix x / denominator + shift."""

    matrix: Array
    shift: Array
    denominator: int = 1

    def rotate(self, vectors: Array) -> Array:
        return np.asarray(vectors @ self.matrix.T / self.denominator)

    def move_graphs(self, graphs: Graph, position_names: list[str]) -> Graph:
        """Move the coordinates of `graphs`, and rotate the inputs that are named as vectors."""
        fields = dict(graphs.fields)
        for name, (per, values) in graphs.fields.items():
            if name in position_names:
                fields[name] = Field(per, self.rotate(values) + self.shift)
            elif _VECTOR_NAME.fullmatch(name) and values.shape[1:][-1:] == self.shift.shape:
                fields[name] = Field(
                    per, self.rotate(values) if values.dtype.kind == "f" else values
                )
        return replace(graphs, fields=fields)


def build_motions(dimension: int) -> dict[str, Motion]:
    identity, zero = np.eye(dimension), np.zeros(dimension)
    return {
        "translation": Motion(identity, np.array(_SHIFT[:dimension])),
        "rotation": Motion(np.array(_ROTATIONS[dimension]), zero, _DENOMINATOR),
        "reflection": Motion(identity * [-1, 1, 1][:dimension], zero),
    }


def is_position_field(name: str, field: Field) -> bool:
    is_point = field.per == "node" and field.values.shape[1:] in ((2,), (3,))
    return is_point and resolve_alias(name) == POSITION_INPUT


def find_position_inputs(model: ModelUnderTest) -> dict[str, int]:
    """Return the dimension of each input that holds planar or spatial coordinates, by name."""
    return {
        name: spec.shape[0]
        for name, spec in model.adapter.input_specs.items()
        if spec.role == "position" and spec.shape in ((2,), (3,))
    }


def attach_positions(graphs: Graph, positions: Array, inputs: dict[str, int]) -> Graph:
    """Set each of the position `inputs` of `graphs` from `positions`, shape [nodes, 3]."""
    fields = {name: Field("node", positions[:, :dimension]) for name, dimension in inputs.items()}
    return replace(graphs, fields={**graphs.fields, **fields})


def generate_positions(graphs: Graph) -> Array:
    """Place each graph's nodes at distinct points along a rod, shape [nodes, 3].

    Within a given radius, a node then has equally many others in a graph of any size.
    """
    local_indices = np.arange(graphs.num_nodes) - graphs.offsets[offsets_to_index(graphs.offsets)]
    steps = np.random.default_rng(0).integers(-7, 8, (graphs.num_nodes, 3))
    steps[:, 0] = steps[:, 0] // 2 + 10 * local_indices
    return np.asarray(steps * _GRID_STEP)


def build_clouds(inputs: dict[str, int]) -> Graph:
    """Build complete graphs of several sizes and scales, with coordinates and no other field."""
    rng = np.random.default_rng(0)
    sizes = np.repeat(_CLOUD_SIZES, len(_CLOUD_SCALES))
    starts = np.cumsum(sizes) - sizes
    edges = [
        edge
        for i, n in zip(starts, sizes, strict=True)
        for edge in combinations(range(i, i + n), 2)
    ]
    # The values on each axis are distinct, so no two points coincide, even in the plane.
    steps = np.concatenate(
        [rng.permuted(np.tile(np.arange(-9, 12), (3, 1)), axis=1).T[:n] for n in sizes]
    )
    scales = np.tile(_CLOUD_SCALES, len(_CLOUD_SIZES)).repeat(sizes)
    graphs = Graph.from_edges(sizes, np.array(edges))
    return attach_positions(graphs, steps * _GRID_STEP * scales[:, None], inputs)
