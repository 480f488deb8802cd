"""Attribution of an operation or an exception to a submodule and a line of the user's code."""

import sys
from collections.abc import Iterable
from traceback import walk_stack
from types import FrameType

from torch import nn

from wlkit.records.base import SourceLocation
from wlkit.runtime.user_code.errors import WLKIT_DIRECTORY, is_user_frame

# The `ModelAdapter` methods that call a user's code. The enclosing frames are not the model's.
ADAPTER_ENTRY_POINTS = ("compute_outputs", "prepare_inputs")


def is_called_by_pyg() -> bool:
    """Return whether the innermost caller outside torch and wlkit is PyG's own code."""
    packages = (
        frame.f_globals.get("__name__", "").partition(".")[0]
        for frame, _ in walk_stack(sys._getframe())
    )
    return next((p for p in packages if p not in ("torch", "wlkit")), None) == "torch_geometric"


class SourceLocator:
    """Maps a call stack to the innermost running submodule and the innermost line of user code."""

    def __init__(self, module: nn.Module) -> None:
        self.module_paths = {id(submodule): name for name, submodule in module.named_modules()}

    def locate_current(self) -> SourceLocation:
        """Return the location for the current call stack."""
        return self.locate_in_frames(walk_stack(sys._getframe()))

    def locate_in_frames(self, frames: Iterable[tuple[FrameType, int]]) -> SourceLocation:
        """Return the location for (frame, line number) pairs that are ordered innermost first."""
        module_path = source_line = None
        for frame, line_number in frames:
            code = frame.f_code
            instance = frame.f_locals.get("self") if code.co_varnames[:1] == ("self",) else None
            path = self.module_paths.get(id(instance))
            module_path = path if module_path is None else module_path
            # If the model is a library class, its `forward` is the only line to report.
            is_root_forward = (
                path == ""
                and code.co_name == "forward"
                and not code.co_filename.startswith(WLKIT_DIRECTORY)
            )
            if source_line is None and (is_root_forward or is_user_frame(frame)):
                source_line = code.co_filename, line_number
            if (
                code.co_filename.startswith(WLKIT_DIRECTORY)
                and code.co_name in ADAPTER_ENTRY_POINTS
            ):
                break
        return SourceLocation(module_path or "", *source_line or (None, None))
