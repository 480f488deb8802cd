"""k-FWL, with a Numba backend for the CPU and a torch backend for GPUs."""
