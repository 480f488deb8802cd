"""Corrections that are applied to PyG when it is imported. This module does not import it.

Users build their layers before they call wlkit, so `import wlkit` must be enough to correct PyG.
"""

import sys
import warnings
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

PYG = "torch_geometric"
REQUIREMENTS = "'torch>=2.8,<2.16' 'torch_geometric>=2.6.1'"


def install_pyg_corrections() -> None:
    """Correct PyG now if it is loaded, and otherwise as soon as it is imported."""
    if PYG in sys.modules:
        _correct_eval_type()
    else:
        sys.meta_path.insert(0, _PygFinder())


def _correct_eval_type() -> None:
    """Let `MessagePassing` layers be built on Python 3.15. Needed up to PyG 2.8.1 at least.

    PyG calls `typing._eval_type` without `type_params`, which 3.13 deprecates and 3.15 requires.
    """
    inspector = sys.modules.get(f"{PYG}.inspector")
    if sys.version_info >= (3, 14) and inspector:
        from typing import ForwardRef, evaluate_forward_ref

        def eval_type(value: object, namespace: dict[str, object]) -> object:
            reference = ForwardRef(value if isinstance(value, str) else "annotation")
            return evaluate_forward_ref(reference, globals=namespace, locals={"annotation": value})

        vars(inspector)["eval_type"] = eval_type


class _PygFinder:
    """Gives the `torch_geometric` package, and no other module, a `_PygLoader`."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name) if name == PYG else None
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _PygLoader(name, spec.loader.path)
        return spec


class _PygLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        import torch

        try:
            with warnings.catch_warnings():
                # Up to 2.8.1 at least, PyG calls this on import; torch 2.16 has removed it.
                warnings.filterwarnings("ignore", "`torch.jit.script` is")
                super().exec_module(module)
        except Exception as error:
            from importlib.metadata import version

            raise ImportError(
                f"PyG {version(PYG)} cannot be imported with torch {torch.__version__} "
                f"({type(error).__name__}: {error})",
                name=PYG,
            ) from error
        _correct_eval_type()
