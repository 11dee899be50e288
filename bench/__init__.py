"""Benchmarks: `python -m bench.cpu`, which `./dev bench` runs, and `python -m bench.gpu`."""
