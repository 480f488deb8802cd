"""Locate the operations that collapse a pair, by substituting them and rerunning the model."""

import linecache
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from wlkit.errors import ModelError
from wlkit.graphs import Items
from wlkit.models.under_test import ModelUnderTest
from wlkit.records.compare import Diagnosis, InformationLoss, LossyOperation, OperationFix
from wlkit.verification.diagnosis.substitutions import (
    CAUSE_BY_STAGE,
    SUBSTITUTION_STAGES,
    find_lossy_operations,
    get_stage,
    substitute_operations,
)
from wlkit.verification.numeric.witness_search import search_separating_weights
from wlkit.verification.pair_sets import PairSet
from wlkit.verification.proof import NoProofError, compute_finite_field_keys

SINGLE_PAIR = PairSet.from_pairs(2, np.array([[0, 1]]))
_MAX_CANDIDATES = 32  # operations that are substituted one at a time
_MAX_UNCONFIRMED = 4  # substitutions that change the finite-field outputs, but have no witness
_MAX_WEIGHT_SAMPLES = 8  # in the search for each witness


def localize_collapse(model: ModelUnderTest, pair: Items, cause: str) -> Diagnosis:
    """Diagnose a proved collapse whose `cause` is the readout, an aggregator or an activation.

    The diagnosis has a fix only if the model with the substitutions has a witness.
    """
    model = replace(model, samples_weights=True)
    pair = model.encode_items(pair)
    candidates = []
    with suppress(NoProofError):
        candidates = [op for op, is_used in find_lossy_operations(model, pair).items() if is_used]
    responsible, is_confirmed = (
        _find_responsible_operations(model, pair, candidates) if candidates else ([], False)
    )
    if not responsible:
        return Diagnosis("architecture", True, "not_localized")
    operations = tuple(responsible)
    lines = {op.location and (op.location.file, op.location.line) for op in operations}
    location = operations[0].location if len(lines) == 1 else None
    text = location and location.file and linecache.getline(location.file, location.line or 0)
    return Diagnosis(
        CAUSE_BY_STAGE[get_stage(operations[0])] if len(operations) == 1 else cause,
        True,
        InformationLoss(operations, OperationFix(operations) if is_confirmed else None),
        lost_at=location,
        source_line=(text or "").strip() or None,
    )


def _find_responsible_operations(
    model: ModelUnderTest, pair: Items, candidates: list[LossyOperation]
) -> tuple[list[LossyOperation], bool]:
    """Find a minimal set of `candidates` whose substitution separates the pair.

    Also return whether a witness confirms the separation in floating point.
    """

    def separates_pair(operations: Sequence[LossyOperation]) -> bool:
        with suppress(NoProofError):
            substituted = substitute_operations(model, operations.__contains__)
            return len(set(compute_finite_field_keys(substituted, pair).keys)) == 2
        return False

    def has_witness(operations: Sequence[LossyOperation]) -> bool:
        with suppress(ModelError):
            substituted = substitute_operations(model, operations.__contains__)
            search = search_separating_weights(substituted, pair, SINGLE_PAIR, _MAX_WEIGHT_SAMPLES)
            return not len(search.unseparated)
        return False

    # Of several readouts, the last one sees the most.
    selected = [op for op in reversed(candidates) if get_stage(op) == "readout"]
    selected += [
        op for stage in SUBSTITUTION_STAGES[1:] for op in candidates if get_stage(op) == stage
    ]
    unconfirmed: list[LossyOperation] = []
    for operation in selected[:_MAX_CANDIDATES]:
        if separates_pair([operation]):
            if has_witness([operation]):
                return [operation], True
            unconfirmed.append(operation)
            if len(unconfirmed) == _MAX_UNCONFIRMED:
                break
    if unconfirmed or len(selected) > _MAX_CANDIDATES:
        return unconfirmed[:1], False
    # No single substitution suffices, so start from all of them and drop the redundant ones.
    for operation in selected[::-1]:
        remaining = [op for op in selected if op != operation]
        selected = remaining if separates_pair(remaining) else selected
    return selected, has_witness(selected)
