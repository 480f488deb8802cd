"""Describe the method by which each model was analysed."""

from collections.abc import Iterable, Iterator

from wlkit.errors import format_count
from wlkit.records.audit import ModelBound
from wlkit.records.base import AnalysisMethod
from wlkit.report.blocks import Text

_FIX_THE_VALUE = "set it to its trained value, and judge those weights"
_OBSTACLE_TEMPLATES = {
    "operation": "{subject}, in {location}",
    "held_zero": "{subject}, in {location}; give it the value that it has after training",
    "training_state": "the state `{subject}`, which training changes; " + _FIX_THE_VALUE,
    "settable_attribute": "the attribute `{subject}`, which a method sets; " + _FIX_THE_VALUE,
    "random_attribute": "the attribute `{subject}`, which differs between builds; seed its values",
    "stochastic": "the model being {subject}",
    "refuted": "two items with equal finite-field outputs but different float64 outputs",
}


def format_obstacle(record: AnalysisMethod | ModelBound) -> str | None:
    """Name what prevents a proof, and what the user can do, in a phrase after "because of"."""
    if record.obstacle is None:
        return None
    return _OBSTACLE_TEMPLATES[record.obstacle.kind].format_map(record.obstacle._asdict())


def describe_method(method: AnalysisMethod) -> str:
    """Describe what was analysed, and any limit on its precision or its proofs."""
    clauses = ["the architecture" if method.judged == "architecture" else "the given weights"]
    if method.layers:
        clauses.append(format_count(method.layers, "layer"))
    if method.readout:
        clauses.append(f"{method.readout} readout")
    text = ", ".join(clauses)
    if method.precision != "float64":
        text += f"; some of its values are rounded to {method.precision}"
    if method.faults:
        text += f"; it is {' and '.join(method.faults)}"
    if method.false_positive_rate:
        rate = f"{method.false_positive_rate:g}"
        return f"{text}, so wlkit ran a two-sample test (false-positive rate {rate})"
    if method.unproved:
        text += f"; there are no proofs, because of {method.unproved}"
    if method.guards:
        text += f"; proofs treat the added {' and '.join(map('{:g}'.format, method.guards))} as 0"
    return text


def summarize_methods(methods: Iterable[tuple[str, AnalysisMethod]]) -> Iterator[Text]:
    """Yield one line for each distinct method, naming the models that it was used for."""
    names_by_text: dict[str, dict[str, None]] = {}
    for name, method in methods:
        names_by_text.setdefault(describe_method(method), {})[name] = None
    for text, model_names in names_by_text.items():
        yield Text(f"Evaluated for {', '.join(model_names)}: {text}.", "quiet")
