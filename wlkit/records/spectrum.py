"""The records that `spectrum` returns."""

from dataclasses import dataclass, field
from typing import Any

from wlkit.records.base import HIDDEN, Result, report_text


@dataclass(frozen=True)
class FrequencyResponse:
    """One model's gain at each Laplacian eigenvalue, for each of its convolution supports."""

    method: str  # "layer", "attention" or "linearisation"
    responses: Any  # shape [support_count, eigenvalue_count]
    bands: tuple[str, ...]  # for each support, such as "low-pass"
    closed_forms: Any  # shape [support_count, eigenvalue_count], or None
    spread: Any  # the standard deviation over weight samples, in the same shape, or None
    energy: Any  # the normalised Dirichlet energy after 0, 1, ... layers


@dataclass(frozen=True, kw_only=True, repr=False)
class Spectrum(Result):
    """The result of `spectrum`: a graph's `eigenvalues`, and the response of each of `models`."""

    graph: str
    eigenvalues: Any
    models: dict[str, FrequencyResponse]
    notes: tuple[str, ...] = report_text("wlkit.report.views.spectrum_notes:format_notes")
    input_notes: tuple[str, ...] = field(default=(), metadata=HIDDEN)
    faults: dict[str, list[str]] = field(default_factory=dict, metadata=HIDDEN)  # by model
