"""`copy.deepcopy` with a memo that can replace functions."""

import copy
import threading
from types import FunctionType
from typing import Any

_LOCK = threading.RLock()


def deepcopy_with_functions[T](value: T, memo: dict[int, Any]) -> T:
    """Deep-copy `value`, replacing each function whose id is in `memo`.

    From Python 3.14, `deepcopy` returns a function before it consults the memo. During this call
    it treats functions as 3.13 does, which changes no result for other threads.
    """
    internals = vars(copy)
    with _LOCK:
        atomic_types = internals.get("_atomic_types", ())
        if FunctionType not in atomic_types:
            return copy.deepcopy(value, memo)
        internals["_deepcopy_dispatch"].setdefault(FunctionType, lambda function, _: function)
        internals["_atomic_types"] = atomic_types - {FunctionType}
        try:
            return copy.deepcopy(value, memo)
        finally:
            internals["_atomic_types"] = atomic_types
