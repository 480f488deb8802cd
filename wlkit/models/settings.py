"""How models are built and run for a verdict."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace

from wlkit.errors import InputError, format_option, suggest_name, validate_count
from wlkit.models.spec import ModelSpec
from wlkit.wl.rules import READOUTS

type Weights = str | os.PathLike[str] | None

MAX_LAYERS = 1000


@dataclass(frozen=True)
class ModelSettings:
    """The options of a command that apply to all its models. The fields are JSON keys."""

    layers: int = 3
    readout: str = "sum"
    seed: int = 0
    device: str = "cpu"
    # "fresh" judges the architecture; "given" or a safetensors file judges those weights.
    # None is "given" for a module, and "fresh" for a name or a factory.
    weights: Weights = None

    def __post_init__(self) -> None:
        validate_count("layers", self.layers, min_value=1)
        validate_count("seed", self.seed)
        if self.layers > MAX_LAYERS:
            raise InputError(f"layers must be at most {MAX_LAYERS}; got {self.layers}")
        if self.readout not in tuple(READOUTS):
            raise InputError(
                f"unknown readout {self.readout!r}. {suggest_name(str(self.readout), READOUTS)}"
            )
        if self.weights is not None:
            object.__setattr__(self, "weights", os.fspath(self.weights))

    @property
    def checkpoint(self) -> str | None:
        return None if self.weights in (None, "fresh", "given") else str(self.weights)

    def resolve_paths(self) -> "ModelSettings":
        """Return these settings with an absolute checkpoint path, for a worker process."""
        return replace(self, weights=os.path.abspath(self.checkpoint)) if self.checkpoint else self

    def validate_checkpoint_use(self, specs: Iterable[ModelSpec]) -> None:
        """Raise `InputError` if a checkpoint is given and no model is user-defined."""
        if self.checkpoint and not any(spec.is_user_defined for spec in specs):
            raise InputError(
                f"{format_option('weights')} is for your own model; "
                "name a saved built-in one by its file instead"
            )
