"""Downloads of TU data sets and BREC, from a local mirror."""

import io
import subprocess
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import wlkit
from wlkit.io.download import get_cache_directory


def build_archive():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("TOY/TOY_A.txt", "1, 2\n2, 1\n")
        archive.writestr("TOY/TOY_graph_indicator.txt", "1\n1\n2\n")
    return buffer.getvalue()


@pytest.fixture
def mirror(monkeypatch):
    """Serve `server.files` on localhost, truncated to `server.byte_limit` bytes."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requested_paths.append(self.path)
            if (body := server.files.get(self.path)) is None:
                self.send_error(404)
                return
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[: server.byte_limit])
            server.after_sending()

        def log_message(self, *_):
            pass

    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.requested_paths, server.files, server.byte_limit = (
        [],
        {"/TOY.zip": build_archive()},
        None,
    )
    server.after_sending = lambda: None
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    for name in ("WLKIT_TU_MIRROR", "WLKIT_BREC_MIRROR"):
        monkeypatch.setenv(name, f"http://127.0.0.1:{server.server_port}/")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield server
    server.shutdown()
    server.server_close()


def test_a_name_is_fetched_once(mirror):
    assert [len(wlkit.read_graphs("tu:TOY")) for _ in range(2)] == [2, 2]
    assert mirror.requested_paths == ["/TOY.zip"]


@pytest.mark.parametrize(
    ("body", "byte_limit"),
    [
        (build_archive(), 100),
        (b"<html>sign in</html>", None),
        (build_archive().replace(b"2, 1", b"2, 2"), None),
        (None, None),
    ],
    ids=["interrupted", "not a zip", "bad checksum", "missing"],
)
def test_a_failed_download_leaves_the_cache_empty(mirror, body, byte_limit):
    mirror.files, mirror.byte_limit = {"/TOY.zip": body}, byte_limit
    with pytest.raises(wlkit.InputError, match="could not fetch"):
        wlkit.read_graphs("tu:TOY")
    assert not list((get_cache_directory() / "tu").iterdir())
    mirror.files, mirror.byte_limit = {"/TOY.zip": build_archive()}, None
    assert len(wlkit.read_graphs("tu:TOY")) == 2


def test_the_offline_error_names_the_url_and_cache_path(cli):
    message, cache_path = (
        cli("hash", "tu:TOY", status=2).stderr,
        get_cache_directory() / "tu/TOY.zip",
    )
    assert "/nowhere/TOY.zip" in message
    assert str(cache_path) in message
    cache_path.write_bytes(build_archive())
    assert len(cli("hash", "tu:TOY").stdout.splitlines()) == 2


def test_brec_is_fetched_with_checksums(mirror, data):
    files = {f"/{file.name}": file.read_bytes() for file in (data / "brec/raw").iterdir()}
    mirror.files = files | {"/dr.npy": files["/str.npy"]}
    with pytest.raises(wlkit.InputError, match="checksum"):
        wlkit.read_graphs("brec")
    mirror.files = files
    assert len(wlkit.read_graphs("brec")) == 800
    assert mirror.requested_paths.count("/cfi.npy") == 1


@pytest.mark.parametrize(
    ("name", "hint"),
    [
        ("C1CCC2CCCCC2C1", "smiles:C1CCC2CCCCC2C1"),
        ("secret_project", "tu:secret_project"),
        ("mutag", "'MUTAG'"),
        ("NCI11@0", "'NCI1'"),
        ("tu:../x", "no such file"),
        ("graps.g6", "'graphs.g6'"),
    ],
)
def test_an_unlisted_name_is_never_sent(mirror, monkeypatch, tmp_path, name, hint):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "graphs.g6").touch()
    with pytest.raises(wlkit.InputError, match="no such file") as caught:
        wlkit.read_graphs(name)
    assert hint in str(caught.value)
    assert not mirror.requested_paths


def test_a_listed_name_needs_no_prefix(mirror):
    mirror.files = {"/MUTAG.zip": build_archive()}
    assert len(wlkit.read_graphs("MUTAG")) == 2


def test_a_killed_download_leaves_the_cache_empty(mirror):
    mirror.files = {"/TOY.zip": bytes(2**25)}  # exceeds the socket buffer, so some is written
    mirror.byte_limit = 2**24
    process = subprocess.Popen([sys.executable, "-m", "wlkit_cli", "hash", "tu:TOY"])
    mirror.after_sending = process.kill
    assert process.wait() == -9
    assert not list((get_cache_directory() / "tu").iterdir())
