"""Timings beside wlkit's peers. Run `python -m benchmarks --help` from the checkout."""
