"""Run a model without changing the global state of the caller's process."""

import random
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, redirect_stdout

import numpy as np
import torch

from wlkit.errors import WLKitError
from wlkit.runtime.user_code.errors import build_user_error, wrap_user_errors

_GLOBAL_STATE_LOCK = threading.RLock()  # all threads of a process share its random generators


@contextmanager
def isolate_global_state(seed: int, dtype: torch.dtype = torch.float32) -> Iterator[None]:
    """Seed the global random generators and set the default dtype, and restore both on exit.

    What a model prints goes to standard error, so that JSON output stays valid.
    """
    _GLOBAL_STATE_LOCK.acquire()
    python_state, numpy_state, default_dtype = (
        random.getstate(),
        np.random.get_state(),
        torch.get_default_dtype(),
    )
    gpus = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    try:
        with torch.random.fork_rng(gpus), redirect_stdout(sys.stderr):
            random.seed(seed)
            np.random.seed(seed % 2**32)
            torch.default_generator.manual_seed(seed % 2**63)
            for gpu in gpus:
                torch.cuda.default_generators[gpu].manual_seed(seed % 2**63)
            torch.set_default_dtype(dtype)
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
        torch.set_default_dtype(default_dtype)
        _GLOBAL_STATE_LOCK.release()


def wrap_model_errors(name: str, activity: str) -> AbstractContextManager[None]:
    """Raise any exception of the block as a `ModelError` of the model `name`."""
    return wrap_user_errors(f"your model {name}", activity)


def build_model_error(name: str, activity: str, error: BaseException) -> WLKitError:
    """Build the `ModelError` that `wrap_model_errors` would raise for `error`."""
    return build_user_error(error, f"your model {name}", activity)
