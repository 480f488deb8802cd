"""Provide the pytest plugin. It imports the rest of wlkit only when a test uses the fixture."""

from collections.abc import Callable
from itertools import chain, count
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("wlkit").addoption(
        "--wlkit-update-baseline",
        action="store_true",
        help="rewrite the files of the wlkit_baseline fixture with the current results",
    )


@pytest.fixture
def wlkit_baseline(request: pytest.FixtureRequest) -> Callable[..., Any]:
    """Return a function that fails if a model has regressed from its stored baseline.

    `wlkit_baseline(model)` takes the arguments of `wlkit.testing.assert_baseline`. By default,
    `path` is a file named after the test, in the directory wlkit-baselines beside the test module.
    """
    suffixes = chain([""], map(".{}".format, count(2)))  # each call in a test has its own file

    def check_baseline(model: Any, path: str | Path | None = None, **options: Any) -> Any:
        __tracebackhide__ = True
        from wlkit.testing import assert_baseline

        if path is None:
            test_name = request.node.nodeid.partition("::")[2].replace("::", ".") + next(suffixes)
            file_name = quote(f"{request.path.stem}.{test_name}.json", safe="[]")
            path = request.path.with_name("wlkit-baselines") / file_name
        return assert_baseline(
            model, path, update=request.config.getoption("wlkit_update_baseline"), **options
        )

    return check_baseline
