"""The text of a diagnosis: the `explanation`, `fix` and `confused` fields of a `Verdict`."""

from collections.abc import Sequence

from wlkit.errors import format_count
from wlkit.records.compare import (
    GeometricLimit,
    GivenWeights,
    IgnoredInputs,
    InformationLoss,
    InsufficientDepth,
    LossyOperation,
    OperationFix,
    Verdict,
    WLLimit,
)
from wlkit.report.geometry import format_geometric_fix, format_geometric_limit

_MAX_LISTED_NAMES = 8
# The reasons that carry no data of their own. `format_explanation` fills in the verdict's.
_REASON_TEMPLATES = {
    "isomorphic_graphs": "the graphs are isomorphic, so the outputs should be equal",
    "isomorphic_roots": "an isomorphism maps one root to the other, so the outputs should be equal",
    "congruent_graphs": "the graphs are congruent, so the outputs should be equal",
    "congruent_mismatch": (
        "the graphs are congruent and the outputs differ: either the coordinates were rounded, or "
        "the model depends on their orientation (see wlkit check)"
    ),
    "rounded_mirror_images": (
        "the outputs differ only through rounding or orientation; exact mirror images do not"
    ),
    "not_localized": (
        "the outputs are equal for all weights, and no single kind of operation is the cause"
    ),
    "no_proof": "none of {samples} separated the pair; there is no proof, because of {unproved}",
    "rounded_values": (
        "none of {samples} separated the pair; rounded values enter the model, so the "
        "finite-field evaluation is not decisive"
    ),
    "float_mismatch": "the finite-field outputs are equal, but the float64 outputs differ",
    "unsound": "the outputs differ, but the model is {faults}",
    "not_significant": "the model is {faults}, and its outputs showed no significant difference",
    "borderline": "the outputs differ by only {ratio:.0f} × noise, which may be rounding error",
    "isomorphic_mismatch": (
        "the graphs are isomorphic, and the model's outputs vary with the node order or the seed"
    ),
    "below_rounding": (
        "the finite-field outputs differ, but none of {samples} gave a difference above "
        "float64's rounding error"
    ),
}
_AGGREGATOR_LOSSES = {
    "mean": "a mean cannot count equal neighbours",
    "max": "a max keeps which neighbours occur, not how many",
    "attention": "attention is a weighted mean, and cannot count equal neighbours",
    "normalization": "the normalised weights have the same total for each kind of neighbour",
    "root_term": (
        "a node cannot distinguish itself from its neighbours, as with epsilon 0 "
        "or any integer epsilon"
    ),
    "linear": "different neighbours can have the same sum, as no non-linearity precedes it",
    "no_aggregation": "the model never aggregates over neighbours",
}
_READOUT_LOSSES = {
    "mean": "a mean readout keeps only the proportions of node states",
    "max": "a max readout keeps only which node states occur",
    "attention": "attention pooling keeps only the proportions of node states",
    "linear": "different node states can have the same sum, as no non-linearity precedes it",
}
_REPLACEMENTS = {  # every other kind of operation is replaced by a sum
    "attention": "a sum without the softmax",
    "normalization": "no normalisation",
    "root_term": "a separate root weight or a non-integer epsilon",
    "linear": "a non-linearity before the sum",
}


def format_explanation(verdict: Verdict) -> str | None:
    """Say why the pair collapsed or is inconclusive. Return None for a separated pair."""
    method = verdict.method
    match verdict.reason:
        case None:
            return None
        case WLLimit(bounds_model=True):
            text = "1-WL fails too, and bounds this model"
        case WLLimit(failing_test):
            text = f"{failing_test} fails too"
        case GeometricLimit() as limit:
            text = format_geometric_limit(limit)
        case IgnoredInputs(unread, merged):
            clauses = (
                unread and f"in what the model does not read: {format_names(unread)}",
                merged and f"by treating {' or '.join(merged)} separately from incoming edges",
            )
            text = f"1-WL finds a difference only {', or '.join(map(str, filter(None, clauses)))}"
        case InsufficientDepth(depth, searched_layers):
            has_rule = searched_layers is not None
            steps = format_count(depth, "layer" if has_rule else "round")
            text = f"the graphs are indistinguishable at the model's depth of {steps}"
            if verdict.layers_needed and not has_rule:
                text += f"; 1-WL needs {verdict.layers_needed}"
        case InformationLoss(operations, at_any_depth=at_any_depth):
            losses = ", and ".join(dict.fromkeys(map(_format_loss, operations)))
            text = f"{losses}; no weights {'or depth ' if at_any_depth else ''}help"
        case GivenWeights(others_separate=True):
            text = "the given weights do not separate the pair, but other weights do"
        case GivenWeights(other_sample_count=sample_count):
            samples = format_count(sample_count, "other weight sample")
            text = f"the given weights do not separate the pair, nor did {samples}"
        case name:
            text = _REASON_TEMPLATES[name].format(
                samples=format_count(method.draws, "weight sample"),
                unproved=method.unproved,
                faults=" and ".join(method.faults),
                ratio=verdict.distance / verdict.noise,
            )
    if not verdict.depends_on_epsilon:
        return text
    return f"the outputs differ only through the added {max(method.guards):g}; without it, {text}"


def format_fix(verdict: Verdict) -> str | None:
    """Name a change to the model that would separate the pair. Return None if none is advised."""
    match verdict.reason:
        case GeometricLimit() as limit:
            return format_geometric_fix(limit)
        case WLLimit(marked_roots_separate=True):
            return "mark the roots in the node features; 1-WL then separates them"
        case WLLimit(failing_test, None):
            return f"none known: a model beyond {failing_test}, if the graphs differ at all"
        case WLLimit(_, separating_test):
            return f"a model as strong as {separating_test}, which separates the pair"
        case IgnoredInputs(unread, merged, builtin_model):
            example = f", such as {builtin_model}" if builtin_model else ""
            return f"a model that reads {format_names(unread + merged)}{example}"
        case InsufficientDepth(depth, int(searched_layers), is_tight):
            if not (needed := verdict.layers_needed):
                return f"more than {searched_layers} layers, if any depth suffices"
            layers = f"{format_count(needed - depth, 'more layer')}, {needed} in all"
            return layers if is_tight else f"at least {layers}, if any depth suffices"
        case InformationLoss(fix=OperationFix() as fix):
            return _format_operation_fix(fix, omit_line=verdict.lost_at is not None)
        case GivenWeights(others_separate=True):
            return "other weights"
    return None


def format_confused(verdict: Verdict) -> tuple[str, ...] | None:
    """Describe the two nodes of `confused_nodes`, if there are any."""
    neighborhoods = verdict.reason.neighborhoods if type(verdict.reason) is InformationLoss else ()
    return tuple(f"a node {neighborhood}" for neighborhood in neighborhoods) or None


def format_names(names: Sequence[str]) -> str:
    """Join the first few names with commas, and count the others."""
    omitted_count = len(names) - _MAX_LISTED_NAMES
    suffix = f" and {omitted_count:,} more" if omitted_count > 0 else ""
    return ", ".join(names[:_MAX_LISTED_NAMES]) + suffix


def _format_loss(operation: LossyOperation) -> str:
    if operation.role == "aggregator":
        return _AGGREGATOR_LOSSES[operation.kind]
    return _READOUT_LOSSES[operation.kind]


def _format_operation_fix(fix: OperationFix, omit_line: bool) -> str:
    """Say what to put in place of each operation. `omit_line` names only the submodule."""
    if fix.missing_inputs:
        return f"a sum, in a model that reads {format_names(fix.missing_inputs)}"

    def format_replacement(operation: LossyOperation) -> str:
        kind, role, location = operation
        replacement = _REPLACEMENTS.get(kind, "a sum")
        if location is not None:
            return f"{replacement} in {(omit_line and location.module) or location}"
        if role == "readout":
            return "a sum readout"
        return f"{replacement if kind == 'root_term' else 'a sum'} ({fix.builtin_model})"

    text = " and ".join(dict.fromkeys(map(format_replacement, fix.replaced)))
    return f"{text}, with {format_count(fix.layers, 'layer')}" if fix.layers else text
