"""Manage the machine's resources: threads, memory, devices, workers and progress output."""
