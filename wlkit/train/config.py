"""Training hyperparameters and hyperparameter grids."""

import os
import tomllib
from dataclasses import dataclass, replace
from itertools import product
from math import isfinite, prod
from typing import Any

from wlkit.errors import InputError, suggest_name, validate_count
from wlkit.io.files import decode_text, prefix_errors, read_bytes
from wlkit.models.settings import ModelSettings
from wlkit.runtime.memory import require_memory

_MAX_GRID_SIZE = 10_000


@dataclass(frozen=True)
class Config:
    """The hyperparameters of one training job. The field names are stored in saved runs."""

    epochs: int = 100
    batch_size: int = 32
    hidden: int = 64
    layers: int = 4
    lr: float = 0.001
    dropout: float = 0.5
    readout: str = "sum"

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, bool) or value is None:
                raise InputError(f"{name} cannot be {str(value).lower()}")
        for name in ("epochs", "batch_size", "hidden"):
            validate_count(name, getattr(self, name), min_value=1)
        ModelSettings(self.layers, self.readout)
        require_memory(
            32 * int(self.layers) * int(self.hidden) ** 2, f"a hidden width of {self.hidden:,}"
        )
        if not all(
            isinstance(x, int | float) and isfinite(x) for x in (self.lr, self.dropout)
        ) or not (self.lr > 0 and 0 <= self.dropout < 1):
            raise InputError(
                "lr must be positive and dropout in [0, 1); "
                f"got lr={self.lr!r} and dropout={self.dropout!r}"
            )

    def compute_learning_rate(self, epoch: int) -> float:
        """Return `lr`, halved every 50 epochs as in Errica et al. 2020. `epoch` counts from 0."""
        return float(self.lr * 0.5 ** (epoch // 50))


def find_varied_settings(grid: list[Config]) -> list[str]:
    """Return the names of the hyperparameters that have several values in `grid`."""
    return [key for key in Config.__annotations__ if len({getattr(c, key) for c in grid}) > 1]


def expand_grid(base: Config, grid: str | os.PathLike[str] | dict[str, Any] | None) -> list[Config]:
    """Return `base` with each combination of the values in `grid`.

    `grid` is a dictionary or a TOML file of lists, such as `hidden = [32, 64]`.
    """
    if grid is None:
        return [base]
    with prefix_errors("the grid" if isinstance(grid, dict) else grid):
        table = (
            grid
            if isinstance(grid, dict)
            else tomllib.loads(decode_text(read_bytes(os.fspath(grid))))
        )
        axes = {
            key.replace("-", "_"): v if isinstance(v, list) else [v] for key, v in table.items()
        }
        for key in axes.keys() - Config.__annotations__:
            raise InputError(
                f"unknown hyperparameter {key!r}. {suggest_name(key, Config.__annotations__)}"
            )
        grid_size = prod(map(len, axes.values())) if axes else 0
        if not 0 < grid_size <= _MAX_GRID_SIZE:
            raise InputError(f"expected 1 to {_MAX_GRID_SIZE:,} combinations; got {grid_size:,}")
        return [
            replace(base, **dict(zip(axes, values, strict=True)))
            for values in product(*axes.values())
        ]
