"""Measure the time and memory of functions and shell commands."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

DATA = Path(os.environ.get("WLKIT_TEST_DATA") or Path(__file__).parents[2] / "shared/data")
WLKIT = Path(sys.executable).with_name("wlkit")
GENG = shutil.which("nauty-geng") or shutil.which("geng")


class UnmeasuredError(Exception):
    """A benchmark cannot run, because a peer library or a device is missing."""


def measure_seconds(job, repeats=5, warm_up=True):
    """Return the median seconds of `repeats` calls of `job`, after an optional warm-up call."""
    times = []
    for _ in range(repeats + warm_up):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return statistics.median(times[warm_up:])


def measure_process(command, **environment):
    """Return the wall-clock seconds and the peak resident megabytes of a shell command."""
    # Run it from a small wrapper process, since a child inherits its parent's peak memory.
    wrapper_script = (
        "import resource, subprocess, sys, time; start = time.perf_counter(); "
        "subprocess.run(sys.argv[1], shell=True, check=True, stdout=subprocess.DEVNULL); "
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    completed = subprocess.run(
        [sys.executable, "-c", wrapper_script, command],
        capture_output=True,
        text=True,
        env=os.environ | environment,
    )
    if completed.returncode:
        raise RuntimeError(f"{command} failed:\n{completed.stderr}")
    elapsed, kilobytes = map(float, completed.stdout.split())
    return elapsed, kilobytes / 1000


def measure_process_seconds(command, repeats=5):
    """Return the median seconds of `repeats` runs of a shell command, after one warm-up run."""
    return statistics.median([measure_process(command)[0] for _ in range(repeats + 1)][1:])


def format_duration(seconds):
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"
