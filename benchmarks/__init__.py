"""Measurements. Each module that has a `main` is run as `python -m benchmarks.NAME`."""
