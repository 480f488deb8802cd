"""Import the object that `file.py:name` or `package.module:name` refers to."""

import ast
import importlib
import importlib.util
import re
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from functools import cache
from hashlib import sha256
from inspect import ismodule
from pathlib import Path
from types import ModuleType
from typing import Any

from wlkit.errors import InputError, ModelError, WLKitError, suggest_name
from wlkit.runtime.user_code.errors import wrap_user_errors

_SOURCE_BY_PATH: dict[Path, bytes] = {}  # the content of each file when it was last imported
_ADDED_SYS_PATHS: list[str] = []


def import_object(import_path: str, description: str, error_type: type[WLKitError]) -> Any:
    """Run the module of `file.py:name` or `package.module:name`, and return its `name`.

    An exception in that module is raised as `error_type`, and called a failure of `description`.
    What the module prints goes to standard error, so that JSON output stays valid.
    """
    module_path, _, name = import_path.rpartition(":")
    is_file = module_path.endswith(".py")
    if is_file and not Path(module_path).is_file():
        raise InputError(f"{module_path}: no such file")
    activity = "loading" if error_type is ModelError else None
    with redirect_stdout(sys.stderr), wrap_user_errors(description, activity, error_type):
        _prepare_imports(_get_import_directory(module_path), read_source_files(import_path))
        module = _run_file(module_path) if is_file else importlib.import_module(module_path)
    if not hasattr(module, name):
        public_names = [n for n, v in vars(module).items() if n[0] != "_" and not ismodule(v)]
        raise InputError(f"{module_path} defines no {name!r}. {suggest_name(name, public_names)}")
    return getattr(module, name)


def _run_file(path: str) -> ModuleType:
    """Run a Python file as a new module, whose name is unique to the file's absolute path."""
    name = f"_wlkit_model_{sha256(str(Path(path).resolve()).encode()).hexdigest()[:12]}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader  # noqa: PT018
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def read_source_files(import_path: str) -> dict[Path, bytes]:
    """Read the named file, and the files in its directory that it imports, directly or not."""
    module_path = import_path.rpartition(":")[0]
    directory, sources = _get_import_directory(module_path), {}
    pending = (
        [Path(module_path).resolve()]
        if module_path.endswith(".py")
        else list(_iter_module_files(directory, module_path))
    )
    for file in pending:
        if file not in sources and file.is_file():
            sources[file] = file.read_bytes()
            for level, name in _parse_imports(sources[file]):
                pending += _iter_module_files(file.parents[level - 1] if level else directory, name)
    return sources


def _get_import_directory(module_path: str) -> Path:
    return Path(module_path).resolve().parent if module_path.endswith(".py") else Path.cwd()


def _iter_module_files(directory: Path, module: str) -> Iterator[Path]:
    """Yield each path under `directory` that importing the dotted name `module` could run."""
    for component in filter(None, module.split(".")):
        yield from (directory / f"{component}.py", directory / component / "__init__.py")
        directory /= component


@cache
def _parse_imports(code: bytes) -> list[tuple[int, str]]:
    """List the number of leading dots and the dotted name of each import in `code`."""
    try:
        nodes = ast.walk(ast.parse(code))
    except (SyntaxError, ValueError):
        return []  # Python reports it, with the file's name, if the file is ever run
    return [
        (getattr(node, "level", 0), f"{getattr(node, 'module', '') or ''}.{alias.name}")
        for node in nodes
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    ]


def _prepare_imports(directory: Path, sources: dict[Path, bytes]) -> None:
    """Make imports find the current `sources`, not an older version or another project's."""
    edited = any(_SOURCE_BY_PATH.get(file, text) != text for file, text in sources.items())
    _SOURCE_BY_PATH.update(sources)
    relative_paths = (
        file.relative_to(directory) for file in sources if file.is_relative_to(directory)
    )
    for top_level_name in {file.parts[0].removesuffix(".py") for file in relative_paths}:
        # PyG keeps the code that it generates for a layer under the layer's module name.
        pattern = re.compile(rf"{re.escape(top_level_name)}(\..*|_\w+_(propagate|edge_updater))?")
        names = list(filter(pattern.fullmatch, sys.modules))
        files = (getattr(sys.modules[name], "__file__", None) for name in names)
        loaded = set(map(Path, filter(None, files)))
        local_files = {
            file
            for file in loaded
            if file.with_suffix("").is_relative_to(directory / top_level_name)
        }
        if (loaded & _SOURCE_BY_PATH.keys()) - (set() if edited else local_files):
            for name in names:
                del sys.modules[name]
    # Only the latest directory stays on sys.path, and it comes first only if that is needed.
    for entry in filter(sys.path.__contains__, _ADDED_SYS_PATHS):
        sys.path.remove(entry)
    _ADDED_SYS_PATHS.clear()
    if len(sources) > 1 or str(directory) not in sys.path:
        _ADDED_SYS_PATHS.append(str(directory))
        sys.path.insert(0 if len(sources) > 1 else len(sys.path), str(directory))
