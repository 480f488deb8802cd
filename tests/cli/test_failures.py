"""Full disks, corrupt kernel caches, Ctrl-C and progress logging."""

import os
import subprocess
import sys
import time

import numba
import pytest

import wlkit
from wlkit.runtime import kernels, progress


def double_value(number):
    return 2 * number


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    return tmp_path


@pytest.mark.parametrize("extension", ["nbi", "nbc"])
def test_a_corrupt_kernel_cache_is_rebuilt(cache_directory, extension):
    kernels.kernel(double_value)(1)
    (file,) = cache_directory.rglob(f"*.{extension}")
    file.write_bytes(file.read_bytes()[:40])
    assert kernels.kernel(double_value)(2) == 4
    reloaded = kernels.kernel(double_value)
    assert (reloaded(3), sum(reloaded.stats.cache_hits.values())) == (6, 1)


def test_cached_code_for_another_signature_is_never_run(cache_directory):
    assert [kernels.kernel(double_value)(number) for number in (1, 0.25)] == [2, 0.5]
    int_code, float_code = sorted(cache_directory.rglob("*.nbc"))
    float_code.write_bytes(int_code.read_bytes())
    assert kernels.kernel(double_value)(0.25) == 0.5


@pytest.mark.parametrize("when", ["before", "after"])
def test_kernels_run_when_the_cache_is_unwritable(cache_directory, monkeypatch, when):
    def raise_disk_full(*_, **__):
        raise OSError(28, "No space left on device")

    existing_kernel = kernels.kernel(double_value)
    monkeypatch.setattr(os, "makedirs", raise_disk_full)
    assert (kernels.kernel(double_value) if when == "before" else existing_kernel)(2) == 4
    assert not list(cache_directory.rglob("*.nbi"))


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize("arguments", ["hash csl", "--help"])
def test_a_full_output_device_exits_with_status_2(arguments):
    with open("/dev/full", "w") as full_device:
        command = [sys.executable, "-m", "wlkit_cli", *arguments.split()]
        process = subprocess.run(command, stdout=full_device, stderr=subprocess.PIPE, text=True)
    assert process.returncode == 2
    assert process.stderr == "wlkit: error: could not write the output: No space left on device\n"


@pytest.mark.parametrize(
    "job_body",
    [
        "ctypes.CFUNCTYPE(None)(send_sigint)(); [time.sleep(0.01) for _ in range(2000)]",
        "try: send_sigint()\n    except KeyboardInterrupt: raise ImportError",
    ],
    ids=["discarded in a callback", "converted to another error"],
)
def test_ctrl_c_always_ends_the_command(job_body):
    script = f"""
import ctypes, signal, time
from wlkit_cli.main import main
signal.signal(signal.SIGINT, signal.default_int_handler)
def send_sigint():
    signal.raise_signal(signal.SIGINT)
@main.command()
def job():
    {job_body}
main(["job"])"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=15)
    assert (process.returncode, process.stderr) == (130, b"")


def test_progress_is_logged_only_after_the_minimum_interval(capsys, monkeypatch):
    with progress.log_progress(), progress.track_progress("Quick", 2):
        pass
    assert not capsys.readouterr().err
    monkeypatch.setattr(progress, "_MIN_LOG_INTERVAL", 0.02)
    log = ""
    with progress.log_progress(), progress.track_progress("Training", 4) as advance:
        advance(1, "epoch \x1b7")
        for _ in range(500):
            time.sleep(0.01)
            if "25%" in (log := capsys.readouterr().err):
                break
    assert "wlkit: Training 25% (epoch \\x1b7), " in log


def test_dense_regular_graphs_can_be_sampled():
    for name, count in (("regular:100,98,2", 1), ("regular:60,55,3", 3)):
        graphs = wlkit.read_graphs(name)
        assert len(graphs) == count
        assert set(graphs.indptr[1:] - graphs.indptr[:-1]) == {int(name.split(",")[1])}
