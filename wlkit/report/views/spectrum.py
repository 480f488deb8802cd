"""Build the report of `wlkit spectrum`."""

from collections.abc import Iterator

import numpy as np

from wlkit.records.spectrum import Spectrum
from wlkit.report.blocks import Block, Heading, LineChart, Series, Table, Text

_BAND_LABEL = "one standard deviation over weight samples"
_DEPTHS = (0, 1, 2, 4, 8, 16)


def iter_blocks(result: Spectrum) -> Iterator[Block]:
    """Yield the gain table, each model's frequency response, and the Dirichlet energies."""
    eigenvalues = result.eigenvalues
    yield Heading(
        result.graph, f"{len(eigenvalues):,} eigenvalues, from 0 to {eigenvalues[-1]:.3f}"
    )
    yield Text("The gain of each support at five eigenvalues:")
    yield build_table(result)
    yield Text(
        "Closed forms are exact on regular graphs. In the charts they are the broad, pale lines.",
        "quiet",
    )
    for name, model in result.models.items():
        stds, closed_forms = (
            [None] * len(model.responses) if x is None else x
            for x in (model.spread, model.closed_forms)
        )
        series = [
            Series(f"{index}: {band}", eigenvalues, response, std, closed_form)
            for index, (band, response, std, closed_form) in enumerate(
                zip(model.bands, model.responses, stds, closed_forms, strict=True)
            )
        ]
        yield LineChart(
            f"{name}, from its {model.method}", "eigenvalue", "gain", series, _BAND_LABEL
        )
    if result.models:
        yield Heading("Over-smoothing", "Dirichlet energy of white noise, by depth")
        rows = [
            [name, *(f"{model.energy[d]:.3f}" for d in _DEPTHS)]
            for name, model in result.models.items()
        ]
        yield Table(("", *map(str, _DEPTHS)), rows)
        series = [
            Series(name, range(len(model.energy)), model.energy)
            for name, model in result.models.items()
        ]
        yield LineChart("Dirichlet energy", "layers", "energy for unit norm", series)


def build_table(result: Spectrum) -> Table:
    """Return each support's gain at the eigenvalues nearest to five evenly spaced values."""
    eigenvalues = result.eigenvalues
    sample_indices = np.unique(
        np.abs(eigenvalues - np.linspace(0, eigenvalues[-1], 5)[:, None]).argmin(axis=1)
    )

    def format_samples(values: np.ndarray, sign: str = "") -> list[str]:
        return [f"{sign}{round(value, 2) + 0:.2f}" for value in values[sample_indices].tolist()]

    rows = []
    for name, model in result.models.items():
        for index, band in enumerate(model.bands):
            rows.append(
                [
                    f"{name} [{index}]" if len(model.bands) > 1 else name,
                    band,
                    *format_samples(model.responses[index]),
                ]
            )
            if model.closed_forms is not None:
                rows.append(["", "closed form", *format_samples(model.closed_forms[index])])
            if model.spread is not None:
                rows.append(["", "std. dev.", *format_samples(model.spread[index], "±")])
    return Table(("model", "", *format_samples(eigenvalues)), rows)
