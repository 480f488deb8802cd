"""The base class of all results, their conversion to JSON, and the records that they share."""

import os
import pkgutil
import platform
import sys
from dataclasses import dataclass, field, fields, is_dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from wlkit import __version__

if TYPE_CHECKING:
    from matplotlib.figure import Figure


SCHEMA_VERSION = 1
HIDDEN: dict[str, bool] = {"json": False}  # the metadata of a field that the JSON omits


def report_text(formatter: str) -> Any:
    """Declare a read-only dataclass field whose text `wlkit.report` derives from the record.

    `formatter` is "module:function". It is imported on first use, and called with the record
    on each read. The field is a JSON key like any other, but no argument of the constructor.
    """
    text = property(lambda record: pkgutil.resolve_name(formatter)(record))
    return field(default=text, init=False, compare=False)


def to_json_value(value: Any) -> Any:
    """Convert a record or container recursively to JSON types, omitting `HIDDEN` fields."""
    if is_dataclass(value):
        field_names = (f.name for f in fields(value) if f.metadata.get("json", True))
        return {name: to_json_value(getattr(value, name)) for name in field_names}
    if isinstance(value, dict):
        return {key: to_json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json_value(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value


def collect_versions() -> dict[str, str]:
    """Return the versions of wlkit, Python and the main libraries that are already imported."""
    libraries = ("numpy", "numba", "networkx", "torch", "torch_geometric", "sklearn")
    loaded = {name: str(sys.modules[name].__version__) for name in libraries if name in sys.modules}
    return {"wlkit": __version__, "python": platform.python_version(), **loaded}


def _import_report() -> Any:
    """Import `wlkit.report`, the only higher layer that records use, to render themselves."""
    from wlkit.report import api as report

    return report


@dataclass(frozen=True, kw_only=True, repr=False)
class Result:
    """The result of a command. It prints as the terminal report and renders in Jupyter."""

    settings: dict[str, Any]
    notes: tuple[str, ...] = ()
    versions: dict[str, str] = field(default_factory=collect_versions)

    def to_dict(self) -> dict[str, Any]:
        """Return the document that `--json` prints."""
        return {"schema": SCHEMA_VERSION, **to_json_value(self)}

    def to_html(self) -> str:
        """Return the report as a self-contained HTML page."""
        return str(_import_report().to_html(self))

    def to_table(self, form: str = "markdown") -> str:
        """Return the main table as `markdown`, `csv` or `latex`."""
        return str(_import_report().to_table(self, form))

    def plot(self) -> "Figure":
        """Return the report's drawings and charts as a Matplotlib figure."""
        return _import_report().to_figure(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write .html, .json, a table (.md, .csv, .tex) or a figure (.svg, .pdf, .png)."""
        _import_report().save(self, path)

    def __repr__(self) -> str:
        return str(_import_report().to_text(self))

    def _repr_html_(self) -> str:
        return str(_import_report().to_notebook(self))


@dataclass(frozen=True)
class SourceLocation:
    """The submodule and source line at which an operation of a model runs."""

    module: str  # the submodule's path; empty for the model itself
    file: str | None
    line: int | None

    def __str__(self) -> str:
        line = self.file and f"{os.path.basename(self.file)}, line {self.line}"
        if self.module and line:
            return f"{self.module} ({line})"
        return self.module or line or "the model"


class Obstacle(NamedTuple):
    """Why a model gets no proof."""

    kind: Literal[
        "operation",  # finite-field evaluation has no rule for it
        "held_zero",
        "training_state",  # a train-mode call changes an attribute
        "settable_attribute",
        "random_attribute",  # it differs between two builds
        "stochastic",
        "refuted",  # float64 separates two items with equal finite-field outputs
    ]
    subject: str | None = None  # the operation, attribute or fault
    location: SourceLocation | None = None


@dataclass(frozen=True)
class AnalysisMethod:
    """The method and settings by which a model's verdicts were obtained."""

    judged: str  # "architecture" (all weights) or "weights" (the given ones)
    precision: str  # the lowest floating-point type that the model computes in
    draws: int  # the number of weight samples
    faults: tuple[str, ...] = ()  # see `Soundness.faults`
    false_positive_rate: float | None = None  # for all pairs together, in a two-sample test
    layers: int | None = None  # of a built-in or saved model
    readout: str | None = None  # None if the model pools by itself
    obstacle: Obstacle | None = field(default=None, metadata=HIDDEN)
    guards: tuple[float, ...] = ()  # added epsilons, which the proofs treat as 0
    unproved: str | None = report_text("wlkit.report.views.method:format_obstacle")
