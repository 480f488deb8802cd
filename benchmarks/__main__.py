"""Run the benchmarks, and print their results as Markdown tables."""

import argparse
import platform
import re
from collections import namedtuple
from compileall import compile_dir
from contextlib import suppress
from pathlib import Path

from llvmlite.binding import get_host_cpu_features

from benchmarks import audits, geometry, hierarchy, judging, readers, reports, survey, targets
from benchmarks.measure import UnmeasuredError
from wlkit.runtime.kernels import THREAD_COUNT

BenchmarkTable = namedtuple("BenchmarkTable", "columns jobs")


def describe_hardware():
    processor = platform.processor()
    with suppress(OSError, TypeError):
        processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[1]
    features = get_host_cpu_features()  # only AVX-512 multiplies 64-bit integers in vectors
    vector_extension = next(
        (name.upper() for name in ("avx512dq", "avx2") if features.get(name)), "no AVX"
    )
    return (
        f"Measured on {THREAD_COUNT} cores of {processor} ({vector_extension}), "
        f"with Python {platform.python_version()}."
    )


def get_job_name(job):
    """Return the name of `job` on the command line."""
    return job.__name__.removeprefix("benchmark_")


def print_row(cells):
    """Print `cells` as a Markdown table row, and return that line."""
    text = f"| {' | '.join(cells)} |"
    print(text, flush=True)
    return text


def main():
    peer_jobs = [
        job
        for module in (judging, hierarchy, geometry, readers, audits, reports)
        for job in module.JOBS
    ]
    tables = {
        "targets": BenchmarkTable(targets.COLUMNS, [*peer_jobs, *targets.JOBS]),
        "survey": BenchmarkTable(survey.COLUMNS, survey.JOBS),
    }
    names = [get_job_name(job) for table in tables.values() for job in table.jobs]
    parser = argparse.ArgumentParser(description="Time wlkit against other libraries.")
    parser.add_argument(
        "jobs", nargs="*", help=f"default: all; or any of {', '.join([*tables, *names])}"
    )
    parser.add_argument(
        "--write",
        type=Path,
        help="a Markdown file in which to replace each table that ran completely",
    )
    options = parser.parse_args()
    if unknown := set(options.jobs) - {*tables, *names}:
        parser.error(f"unknown jobs: {', '.join(unknown)}")
    # Compile the bytecode as an installation does, even if the environment disables that.
    for package in ("wlkit", "cli", "graph_zoo"):
        compile_dir(Path(__file__).parents[1] / package, quiet=1)
    for title, table in tables.items():
        run_all = not options.jobs or title in options.jobs
        if not (
            jobs := [job for job in table.jobs if run_all or get_job_name(job) in options.jobs]
        ):
            continue
        lines = [
            describe_hardware(),
            "",
            print_row(table.columns),
            print_row(["---"] * len(table.columns)),
        ]
        for job in jobs:
            try:
                lines += map(print_row, job())
            except UnmeasuredError as reason:
                lines.append(
                    print_row([f"`{get_job_name(job)}`", "", "", "**unmeasured**", str(reason)])
                )
        if options.write and run_all:
            before, _, remainder = options.write.read_text().partition(f"<!-- {title} -->")
            after = remainder.partition("<!-- end -->")[2]
            options.write.write_text(
                "\n".join([f"{before}<!-- {title} -->", *lines, f"<!-- end -->{after}"])
            )


main()
