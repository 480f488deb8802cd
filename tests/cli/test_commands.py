"""The commands' imports, help, error messages and outputs."""

import gzip
import subprocess
import sys

import networkx as nx
import pytest

import graph_zoo
import wlkit

COMMANDS = [
    "",
    "compare",
    "hash",
    "suite",
    "check",
    "audit",
    "train",
    "spectrum",
    "zoo",
    "zoo list",
    "zoo show",
    "zoo export",
]
WLKIT = [sys.executable, "-m", "wlkit_cli"]


def list_imported_modules(code):
    """Return the names of the modules that a new interpreter has imported after running `code`."""
    script = f"import sys\ntry:\n    {code}\nfinally:\n    print(*sys.modules, file=sys.stderr)"
    return set(
        subprocess.run(
            [sys.executable, "-c", script], capture_output=True, text=True, check=True
        ).stderr.split()
    )


@pytest.mark.parametrize(
    "arguments",
    [
        "compare --models none --wl 2-fwl",
        "hash csl",
        "suite csl --models none",
        "audit hubs",
        "zoo list",
    ],
)
def test_wl_only_commands_load_no_heavy_library(arguments):
    modules = list_imported_modules(f"from wlkit_cli.main import main; main({arguments.split()})")
    assert "wlkit.records" in modules
    assert not modules & {"torch", "torch_geometric", "sklearn"}


@pytest.mark.parametrize(
    "code", ["import wlkit, wlkit.plugin", "from wlkit_cli.main import main; main(['--help'])"]
)
def test_importing_loads_no_heavy_library(code):
    assert not list_imported_modules(code) & {"numpy", "numba", "networkx", "torch"}


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example_and_fits_80_columns(cli, command):
    text = cli(*command.split(), "--help").stdout
    assert "Example" in text
    assert max(map(len, text.splitlines())) <= 80


@pytest.mark.parametrize(
    ("arguments", "suggestion"),
    [
        ("compare c4-vs-k5", "c4-vs-k4"),
        ("compare c4-vs-k4 --models gcn-maen", "gcn-mean"),
        ("compare c4-vs-k4 --wl 2fwl", "2-fwl"),
        ("check gin --expect 1wl", "1-wl"),
        ("zoo show peterson", "petersen"),
        ("suite regular:x", "regular:NODES"),
        ("compare csl", "csl@0,1"),
    ],
)
def test_a_mistyped_name_gets_a_suggestion(cli, arguments, suggestion):
    assert suggestion in cli(*arguments.split(), status=2).stderr


def test_version_is_printed(cli):
    assert wlkit.__version__ in cli("--version").stdout


def test_hash_keeps_order_and_stops_early(cli):
    def run_hash(*arguments):
        return [line.split()[0] for line in cli("hash", *arguments).stdout.splitlines()]

    assert run_hash("long-paths", "karate") == wlkit.hash_graphs(
        [*wlkit.read_graphs("long-paths"), nx.karate_club_graph()]
    )
    assert [len(set(run_hash("long-paths", "--rounds", r))) for r in (7, 8)] == [1, 2]


def test_hash_reads_gzip_from_stdin_and_exits_quietly_on_a_closed_pipe():
    with subprocess.Popen(
        [*WLKIT, "hash", "-"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdin.write(gzip.compress(b"Cx\n" * 200_000))
        process.stdin.close()
        fingerprint = process.stdout.readline().split()[0].decode()
        assert fingerprint == wlkit.hash_graphs(nx.from_graph6_bytes(b"Cx"))[0]
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_an_output_never_replaces_an_input(cli, tmp_path):
    (file := tmp_path / "a.csv").write_text("source,target\n0,1\n")
    assert "overwritten" in cli("compare", file, file, "--table", file, status=2).stderr
    assert "does not exist" in cli("compare", "--html", tmp_path / "no/a.html", status=2).stderr
    assert file.read_text() == "source,target\n0,1\n"


def test_zoo_lists_shows_and_exports_entries(cli, tmp_path):
    assert [pair["name"] for pair in cli("zoo", "list", "--json")["pairs"]] == list(graph_zoo.PAIRS)
    assert "Shrikhande 1959" in cli("zoo", "show", "shrikhande-vs-rook").stdout
    assert [
        len(nx.from_graph6_bytes(line))
        for line in cli("zoo", "export", "cfi:3").stdout_bytes.split()
    ] == [6, 6]
    cli("zoo", "export", "c4-aabb-vs-abab", "--out", tmp_path / "a.json")
    assert wlkit.distinguish(*wlkit.read_graphs(tmp_path / "a.json")).round == 1


def test_an_input_named_as_an_output_is_not_overwritten(cli, tmp_path):
    (file := tmp_path / "a.g6").write_text("Cx\nC~\nCr\n")
    for arguments in (
        ["suite", f"{file}@0,1", "--models", "none", "--export", file],
        ["zoo", "export", f"{file}@1", "--out", file],
        ["suite", "--html", file, "csl"],
    ):
        assert "overwritten" in cli(*arguments, status=2).stderr
    assert "flags no" in cli("suite", "csl", "--protocol", "rpc", "--export", file, status=2).stderr
    assert file.read_text() == "Cx\nC~\nCr\n"
    for _ in range(2):
        cli("compare", "c4-vs-k4", "--models", "none", "--html", tmp_path / "page")


def test_a_failed_export_keeps_the_report(cli, tmp_path):
    arguments = ["--models", "gat", "--export", tmp_path / "a.g6", "--table", tmp_path / "a.csv"]
    result = cli("suite", "colored:3", *arguments, status=2)
    assert "use json" in result.stderr
    assert "gat" in result.stdout
    assert "gat" in (tmp_path / "a.csv").read_text()


def test_exporting_a_rooted_pair_prints_its_roots_option(cli, tmp_path):
    roots = cli("zoo", "export", "xu-3a", "--out", file := tmp_path / "a.json").stderr.split()[-2:]
    cli("compare", file, "--models", "sage-max", "--fail-on-collapse")
    cli("compare", file, "--models", "sage-max", "--fail-on-collapse", *roots, status=1)
