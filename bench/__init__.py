"""Benchmarks. `python -m bench.gpu` races Tazza against PyTorch on an NVIDIA GPU."""
