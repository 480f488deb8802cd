"""Small sound and faulty models, each with a command and its expected result."""

import json
import shlex
from pathlib import Path

import pytest

SAMPLES = Path(__file__).with_name("samples")
CASES = json.loads((SAMPLES / "cases.json").read_text())
CASES += json.loads((SAMPLES / "geometric_cases.json").read_text())


def get_json_value(document, path):
    """Follow a dotted `path`, in which `*` stands for the only value of an object."""
    for key in path.split("."):
        if key == "*":
            (document,) = document.values()
        else:
            document = document[int(key) if isinstance(document, list) else key]
    return document


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["run"])
def test_sample_model_gives_the_expected_result(cli, case, monkeypatch):
    monkeypatch.chdir(SAMPLES)
    result = cli(*shlex.split(case["run"]), "--json", status=case["exit"])
    if "says" in case:
        assert case["says"] in result.stderr
    for path, expected in case.get("json", {}).items():
        actual = get_json_value(result, path)
        if not isinstance(expected, dict) or not expected.keys() & {"not", "starts"}:
            assert actual == expected
        elif "not" in expected:
            assert actual != expected["not"]
        else:
            assert actual.startswith(expected["starts"])
