"""No output option overwrites an input or a stored run."""

import subprocess
import sys

import pytest

EDGES = "source,target\n0,1\n"


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "abc":
        (tmp_path / f"{name}.csv").write_text(EDGES)
        (tmp_path / f"{name}.g6").write_text("Cx\n")
    (tmp_path / "run").mkdir()
    for name in ("run/run.json", "run/predictions.csv", "run/gin-0-0.json", "nodes.csv"):
        (tmp_path / name).write_text("id\n")
    for name in ("paper.tex", "index.html", "photo.png"):
        (tmp_path / name).write_text("<!doctype html>")
    return tmp_path


@pytest.mark.parametrize(
    "arguments",
    [
        "suite --table a.csv b.csv c.csv --models none",
        "suite --export a.g6 b.g6 c.g6 --models none",
        "zoo export --out a.g6 b.g6",
        "compare --models none --table run/predictions.csv",
        "train hubs --out new --table new/predictions.csv",
        "compare a.csv b.csv --nodes nodes.csv --table nodes.csv",
        "audit --table nodes.csv a.csv",
        "suite a.g6 --export run/gin-0-0.json",
        "suite a.g6 --export=run/gin-0-0.json",
        "compare --table=paper.tex",
        "compare --html index.html",
        "compare --figure photo.png",
        "compare a.csv b.csv --table a.csv --overwrite",
        "compare --table run/predictions.csv --overwrite",
    ],
)
def test_no_output_overwrites_an_existing_data_file(cli, directory, arguments):
    original_contents = {file: file.read_bytes() for file in directory.rglob("*.*")}
    assert "overwritten" in cli(*arguments.split(), status=2).stderr
    assert {file: file.read_bytes() for file in directory.rglob("*.*")} == original_contents


def test_no_output_overwrites_standard_input(directory):
    arguments = [sys.executable, "-m", "wlkit_cli", "suite", "-", "--export", "a.g6"]
    with open("a.g6") as file:
        process = subprocess.run(arguments, stdin=file, capture_output=True, text=True)
    assert (process.returncode, "is an input" in process.stderr) == (2, True)


def test_two_outputs_need_two_files(cli):
    assert "both" in cli("compare", "--table", "t.md", "--html", "t.md", status=2).stderr


def test_a_rerun_replaces_its_own_outputs_and_keeps_their_mode(cli, directory):
    arguments = [
        "suite",
        "--table",
        "t.csv",
        "--export",
        "f.g6",
        "a.csv",
        "b.csv",
        "--models",
        "none",
    ]
    cli(*arguments)
    (directory / "t.csv").chmod(0o640)
    cli(*arguments, "--wl", "2-fwl")
    assert "2-fwl" in (directory / "t.csv").read_text().lower()
    assert (directory / "t.csv").stat().st_mode & 0o777 == 0o640


def test_an_edited_output_is_replaced_only_with_overwrite(cli, directory):
    arguments = ["compare", "--models", "none", "--table", "t.md"]
    cli(*arguments)
    table = (directory / "t.md").read_text()
    (directory / "t.md").write_text(table + "A remark.")
    assert "--overwrite" in cli(*arguments, status=2).stderr
    cli(*arguments, "--overwrite")
    assert (directory / "t.md").read_text() == table


def test_an_output_is_replaced_only_by_its_own_option(cli, directory):
    cli("zoo", "export", "c4-vs-k4", "--out", "pair.g6")
    cli("zoo", "export", "csl", "--out", "pair.g6")
    arguments = ["suite", "a.g6", "b.g6", "--models", "none"]
    assert "earlier output of --export" in cli(*arguments, "--export", "pair.g6", status=2).stderr
    cli(*arguments, "--export=pair.g6")
    assert not (directory / "pair.g6").read_text().strip()
