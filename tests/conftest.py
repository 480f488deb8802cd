import json
import os
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from wlkit.runtime import tiers

settings.register_profile(
    "quick",
    max_examples=60,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")
tiers.MAX_INTERPRETED_STEPS = 0  # small inputs must test the compiled code too

if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ["OMP_NUM_THREADS"] = "1"  # the workers already fill the cores


@pytest.fixture(scope="session")
def data():
    directory = Path(os.environ.get("WLKIT_TEST_DATA") or Path(__file__).parents[2] / "shared/data")
    if not directory.is_dir():
        pytest.skip("the public data sets are absent; set WLKIT_TEST_DATA")
    return directory.resolve()


@pytest.fixture(scope="session")
def nauty():
    """The path of one of nauty's programs."""

    def find_program(program):
        return (
            shutil.which(f"nauty-{program}")
            or shutil.which(program)
            or pytest.skip("nauty is not installed")
        )

    return find_program


@pytest.fixture(autouse=True)
def isolate_network_and_cache(monkeypatch, tmp_path_factory):
    """No test reaches a real host or the user's cache."""
    monkeypatch.setenv("WLKIT_CACHE", str(tmp_path_factory.mktemp("cache")))
    for name in ("WLKIT_TU_MIRROR", "WLKIT_BREC_MIRROR"):
        monkeypatch.setenv(name, "file:///nowhere")


@pytest.fixture
def cli():
    """Run the command in this process. An exception that escapes it fails the test."""
    from wlkit_cli.main import main

    def run_command(*arguments, status=0, stdin=None):
        result = CliRunner().invoke(
            main, list(map(str, arguments)), input=stdin, catch_exceptions=False
        )
        assert result.exit_code == status, result.output
        return json.loads(result.stdout) if "--json" in arguments and status < 2 else result

    return run_command


@pytest.fixture(scope="session")
def user():
    """How the command line names a model of `user_models.py`."""
    return lambda name: f"{Path(__file__).with_name('user_models.py')}:{name}"
