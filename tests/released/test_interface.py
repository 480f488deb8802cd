"""What users rely on may gain entries, and never lose one.

interface.json, run-v2/ and baseline-v2.json were written by the released commit 241a3ba.
If a test here fails, correct the code, not those files.
"""

import csv
import inspect
import json
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from safetensors import safe_open
from wlkit_cli.main import main

import graph_zoo
import wlkit

DIRECTORY = Path(__file__).parent
MODEL = f"own={DIRECTORY}/model.py:Net"
TRAINING = f"train hubs --models gin,wl-kernel,{MODEL} --folds 2 --epochs 3 --hidden 4 --layers 2"
COMMANDS = (
    f"compare c4-vs-k4 --models gin,gat,{MODEL}",
    "compare shrikhande-vs-rook --models none --wl 1-wl,3-fwl",
    "suite small:4 --models gat --wl 1-wl,2-fwl",
    "suite control --models gin --protocol rpc --seeds 1",
    "check gcn-mean --expect 1-wl",
    "separate 2-fwl 1-wl",
    "count --patterns c3 --wl 1-wl",
    "hash c4-vs-k4",
    f"audit hubs --models {MODEL} --splits {DIRECTORY}/splits.json",
    "spectrum --models gcn",
    "zoo list",
    TRAINING,
)


def list_key_paths(value, prefix=""):
    """List the path of every key in a JSON value, with `*` for an index."""
    if isinstance(value, list):
        return sorted({path for item in value for path in list_key_paths(item, f"{prefix}.*")})
    items = value.items() if isinstance(value, dict) else ()
    return [prefix, *(p for key, item in items for p in list_key_paths(item, f"{prefix}.{key}"))]


def run_command(command, *arguments):
    result = CliRunner().invoke(main, [*command.split(), *map(str, arguments), "--json"])
    assert result.exit_code in (0, 1), result.output
    return json.loads(result.stdout)


def list_options(command=main, prefix="wlkit"):
    names = [name for option in command.params for name in (*option.opts, *option.secondary_opts)]
    yield from (f"{prefix} {name}" for name in names if name.startswith("-"))
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from list_options(subcommand, f"{prefix} {name}")


def list_exports():
    """Yield each exported name and parameter, with its position if it can be passed by one."""
    spectral = ("decompose", "to_spatial", "frequency_response", "band_pass")
    for module, names in (
        (wlkit, wlkit.__all__),
        (wlkit.testing, wlkit.testing.__all__),
        (wlkit.spectral, spectral),
        (graph_zoo, ("PAIRS", "SUITES")),
    ):
        for name in names:
            yield (path := f"{module.__name__}.{name}")
            value = getattr(module, name)
            if inspect.isfunction(value) or name in ("WLKernel", "PairTest", "NodeTest"):
                for index, parameter in enumerate(inspect.signature(value).parameters.values()):
                    position = "" if parameter.kind == parameter.KEYWORD_ONLY else f"{index}:"
                    yield f"{path}({position}{parameter.name})"


def list_stored_keys(directory):
    for path in sorted(directory.rglob("*.*")):
        name = path.name if path.parent == directory else f"{path.parent.name[:3]}/{path.name}"
        if path.suffix == ".json":
            yield from list_key_paths(json.loads(path.read_text()), name)
        elif path.suffix == ".csv":
            yield f"{name}:{path.read_text().splitlines()[0]}"
        else:
            with safe_open(path, "np") as file:
                yield from (f"{name}:{key}" for key in file.keys())  # noqa: SIM118
                yield from list_key_paths(json.loads(file.metadata()["wlkit"]), name)


def list_state_keys(names):
    return [f"{n}:{key}" for n in names for key in wlkit.build_model(n, 1, 4, 1).state_dict()]


@pytest.fixture(scope="module")
def released():
    return json.loads((DIRECTORY / "interface.json").read_text())


def test_no_option_or_exported_name_is_lost(released):
    assert set(released["options"]) - set(list_options()) == set()
    assert set(released["exports"]) - set(list_exports()) == set()


@pytest.mark.parametrize("index", range(len(COMMANDS)), ids=[c.split()[0] for c in COMMANDS])
def test_no_json_key_is_lost(released, index):
    assert set(released["json"][index]) - set(list_key_paths(run_command(COMMANDS[index]))) == set()


def test_no_stored_key_is_lost(released, tmp_path):
    run_command(TRAINING, "--out", tmp_path)
    assert set(list_stored_keys(DIRECTORY / "run-v2")) - set(list_stored_keys(tmp_path)) == set()
    names = {key.partition(":")[0] for key in released["state"]}
    assert set(list_state_keys(names)) == set(released["state"])


@pytest.mark.parametrize("name", ["gin", "own"])
def test_a_model_of_format_version_2_predicts_as_it_did(name):
    with (DIRECTORY / "run-v2/predictions.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if (row["model"], row["fold"]) == (name, "0")]
    (path,) = DIRECTORY.glob(f"run-v2/{name}*/fold-0.safetensors")
    saved = wlkit.load_model(path, MODEL.partition("=")[2] if name == "own" else None)
    graphs = wlkit.read_graphs("hubs")[[int(row["graph"]) for row in rows]]
    expected = [float(list(row.values())[5]) for row in rows]
    assert saved.predict_proba(graphs)[:, 0].tolist() == pytest.approx(expected, abs=1e-4)


def test_a_run_of_format_version_2_resumes_with_its_scores(tmp_path):
    directory = shutil.copytree(DIRECTORY / "run-v2", tmp_path / "run")
    stored = json.loads((directory / "results.json").read_text())
    resumed = run_command(TRAINING, "--out", directory, "--resume")
    for before, after in zip(stored["results"], resumed["results"], strict=True):
        assert [fold["curves"] for fold in after["folds"]] == [f["curves"] for f in before["folds"]]


def test_a_baseline_of_format_version_2_holds(tmp_path):
    model = MODEL.partition("=")[2]
    wlkit.testing.assert_baseline(model, DIRECTORY / "baseline-v2.json")
    with pytest.raises(AssertionError, match="c4-vs-k4"):
        wlkit.testing.assert_baseline("gcn-mean", DIRECTORY / "baseline-v2.json")
