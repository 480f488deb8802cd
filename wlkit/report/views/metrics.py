"""Define how each metric is named and formatted."""

from typing import NamedTuple


class MetricFormat(NamedTuple):
    """The name, unit and number format of a metric."""

    title: str
    is_fraction: bool  # True: from 0 to 1, higher is better; False: an error, lower is better

    @property
    def scale(self) -> int:
        return 100 if self.is_fraction else 1

    @property
    def unit(self) -> str:
        return "%" if self.is_fraction else ""

    @property
    def difference_unit(self) -> str:
        return " points" if self.is_fraction else ""

    @property
    def heading(self) -> str:
        return f"{self.title} (%)" if self.is_fraction else self.title

    @property
    def best_word(self) -> str:
        return "best" if self.is_fraction else "lowest"

    @property
    def bound_name(self) -> str:
        """The term for the best value that any weights can reach."""
        return "ceiling" if self.is_fraction else "floor"

    @property
    def sign(self) -> str:
        """The sign of an improvement."""
        return "+" if self.is_fraction else "−"

    def format_value(self, value: float | None, digits: int = 1, reference: float = 0) -> str:
        """Format a fraction as a percentage with `digits` decimals, or an error with two more.

        An error gets an exponent if the larger of `value` and `reference` is very small or very
        large, so a deviation follows the notation of its mean.
        """
        if value is None:
            return "n/a"
        if self.is_fraction:
            text = f"{100 * value:.{digits}f}"
            return f">99.{'9' * digits}" if value < 1 and float(text) == 100 else text
        is_fixed_point = value == 0 or 10**-digits / 20 <= max(abs(value), abs(reference)) < 10**5
        return f"{value:.{digits + 2}f}" if is_fixed_point else f"{value:.{digits}e}"


METRICS = {
    "accuracy": MetricFormat("accuracy", True),
    "auc": MetricFormat("ROC-AUC", True),
    "rmse": MetricFormat("RMSE", False),
    "mae": MetricFormat("MAE", False),
}
