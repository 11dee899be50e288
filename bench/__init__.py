"""Benchmarks: `cpu`, `layers` and `models`, which `./dev bench` runs, and `python -m bench.gpu`."""
