"""Load a user's own test, named as `file.py:name` or `package.module:name`."""

from inspect import isclass
from typing import Any, cast

from wlkit.errors import InputError
from wlkit.runtime.user_code.errors import wrap_user_errors
from wlkit.runtime.user_code.importing import import_object
from wlkit.wl.refinement import Refinement


def load_test(import_path: str) -> Refinement:
    """Return the test at `import_path`, instantiating it if it is a class."""
    test = import_user_object(import_path)
    if not is_test(test):
        raise InputError(f"{import_path} must be a wlkit.Refinement; it is a {type(test).__name__}")
    with wrap_user_errors(f"making {import_path}", error_type=InputError):
        return cast(Refinement, test() if isclass(test) else test)


def is_test(value: object) -> bool:
    """Return whether `value` is a `Refinement` or a subclass of it."""
    return isinstance(value, Refinement) or (isclass(value) and issubclass(value, Refinement))


def import_user_object(import_path: str) -> Any:
    """Return the object at `import_path`, which may be a test or a model."""
    return import_object(import_path, f"loading {import_path}", InputError)
