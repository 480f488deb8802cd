"""A fast exit for a process that has loaded torch."""

import atexit
import gc
import os
import sys


def skip_final_garbage_collection() -> None:
    """Skip the collections at interpreter exit, which take a second once PyG is loaded.

    Call this before other exit handlers are registered, so that it runs after them.
    """
    atexit.register(_freeze_objects)


def _freeze_objects() -> None:
    gc.freeze()
    # Triton 3.9, which torch loads, reports each uncollected object as a leak, with no option
    # to turn that off. Nothing else is written to standard error after the exit handlers.
    if "triton" in sys.modules and sys.stderr:
        sys.stderr.flush()
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
