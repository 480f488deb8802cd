"""Build the report of `wlkit train`."""

from collections.abc import Iterator

import numpy as np

from wlkit.records.train import MeanStd, PairedComparison, Training
from wlkit.report.blocks import Block, Heading, Heatmap, LineChart, Row, Series, Table, Text
from wlkit.report.views.metrics import METRICS

_SIGNIFICANCE_LEVEL = 0.05


def iter_blocks(result: Training) -> Iterator[Block]:
    """Yield the score tables, paired comparisons, learning curves and per-fold heatmap."""
    metric_format = METRICS[result.metric]
    yield Heading(result.dataset, _describe_dataset(result))
    yield build_table(result)
    averaging_note = (
        f" and averaged over {len(result.targets)} targets" if len(result.targets) > 1 else ""
    )
    yield Text(
        f"{metric_format.heading[0].upper()}{metric_format.heading[1:]} is measured in eval "
        f"mode{averaging_note}, as mean ± standard deviation over the folds. Features: "
        f"{result.features}. The epoch and any hyper-parameters were selected on a validation "
        "split. A test graph is unseen if WL separates it from every training graph. The "
        f"{metric_format.bound_name} is the best score that any weights can reach on the "
        "training graphs.",
        "quiet",
    )
    if result.results[0].by_target:
        yield Heading("By target", f"test {metric_format.heading}")
        yield _build_target_table(result)
    if result.comparisons:
        yield from _iter_comparison_blocks(result)
    loss_name = "cross-entropy" if metric_format.is_fraction else "squared error, standardised"
    yield from _iter_curve_charts(
        result,
        f"validation_{result.metric}",
        f"Validation {metric_format.title}",
        metric_format.heading,
        metric_format.scale,
    )
    yield from _iter_curve_charts(result, "loss", "Training loss", loss_name, 1)
    test_scores = [
        [fold.test.get(result.metric) for fold in score.folds] for score in result.results
    ]
    max_score = (
        1.0 if metric_format.is_fraction else max(x or 0 for row in test_scores for x in row) or 1
    )
    yield Heatmap(
        f"Test {metric_format.heading} by fold",
        [score.model for score in result.results],
        [str(fold) for fold in range(len(test_scores[0]))],
        [[(x or 0) / max_score for x in row] for row in test_scores],
        [[metric_format.format_value(x, 0) for x in row] for row in test_scores],
    )


def build_table(result: Training) -> Table:
    """Return each model's scores and bound, with a last row for the constant predictor."""
    metric = result.metric
    metric_format = METRICS[metric]
    other_metrics = [name for name in result.baseline if name != metric]
    rows: list[Row] = [
        [
            score.model,
            _format_mean_std(getattr(score, metric), metric),
            _format_mean_std(score.unseen.get(metric), metric),
            _format_mean_std(score.training.get(metric), metric),
            metric_format.format_value(score.bounds.get(metric)),
            *(_format_mean_std(getattr(score, name), name) for name in other_metrics),
        ]
        for score in result.results
    ]
    baseline: Row = ["majority class" if metric_format.is_fraction else "training mean"]
    baseline += [metric_format.format_value(result.baseline.get(metric)), "", "", ""]
    baseline += [METRICS[name].format_value(result.baseline[name]) for name in other_metrics]
    columns = ["model", "test", "unseen test", "training", metric_format.bound_name]
    return Table(
        [*columns, *(f"test {METRICS[name].title}" for name in other_metrics)], [*rows, baseline]
    )


def _describe_dataset(result: Training) -> str:
    fold_count, repeat_count = result.settings["folds"], result.settings["repeats"]
    targets = f"{len(result.targets)} targets" if len(result.targets) > 1 else "1 target"
    sizes = [
        f"{result.graphs:,} graphs",
        f"{result.classes} classes" if result.classes else targets,
    ]
    sizes.append(f"{fold_count} folds" if fold_count > 1 else "1 split")
    return ", ".join([*sizes, f"{repeat_count} repeats"] if repeat_count > 1 else sizes)


def _format_mean_std(value: MeanStd | None, metric: str) -> str:
    format_value = METRICS[metric].format_value
    return (
        "n/a"
        if value is None
        else f"{format_value(value.mean)} ± {format_value(value.std, reference=value.mean)}"
    )


def _build_target_table(result: Training) -> Table:
    """Return each model's test score on each target."""
    metric = result.metric
    rows = [
        [
            target,
            *(_format_mean_std(s.by_target[target].get(metric), metric) for s in result.results),
        ]
        for target in result.targets
    ]
    return Table(("target", *(score.model for score in result.results)), rows)


def _iter_comparison_blocks(result: Training) -> Iterator[Block]:
    """Yield the paired difference of each two models, with its 95% confidence interval."""
    metric_format = METRICS[result.metric]
    yield Heading(
        "Paired by fold",
        f"the difference in test {metric_format.heading}, with its 95% confidence interval",
    )
    rows = []
    for comparison in result.comparisons:
        magnitude = max(abs(comparison.difference), comparison.margin)
        difference = " ± ".join(
            metric_format.format_value(value, reference=magnitude)
            for value in (comparison.difference, comparison.margin)
        )
        rows.append(
            [
                f"{comparison.first} − {comparison.second}",
                difference,
                _describe_comparison(comparison),
            ]
        )
    yield Table(("models", "difference", "verdict"), rows, prose=True)
    if not result.comparisons[0].resampled:
        yield Text("Only the seeds vary, so the result may not hold for another split.", "quiet")


def _describe_comparison(comparison: PairedComparison) -> str:
    """Describe the folds won and lost, and whether the difference is significant."""
    tally = f"won {comparison.wins}, lost {comparison.losses}"
    if comparison.p_value is None:
        return f"{tally}; the difference is the same in each fold"
    verdict = "significant" if comparison.p_value < _SIGNIFICANCE_LEVEL else "inconclusive"
    return f"{tally}; {verdict}, p = {comparison.p_value:.2g}"


def _iter_curve_charts(
    result: Training, key: str, title: str, unit: str, scale: int
) -> Iterator[Block]:
    """Yield a chart of the curve `key`, if any model has it, as mean and deviation over folds.

    Each model's curves are cut to its shortest fold, and multiplied by `scale`.
    """
    series = []
    for score in result.results:
        if fold_curves := [fold.curves[key] for fold in score.folds if key in fold.curves]:
            epoch_count = min(map(len, fold_curves))
            curves = scale * np.array([curve[:epoch_count] for curve in fold_curves])
            series.append(
                Series(score.model, range(1, epoch_count + 1), curves.mean(0), curves.std(0))
            )
    if series:
        yield LineChart(f"{title}, mean over the folds", "epoch", unit, series)
