"""Who races on layers. Each module is as in `bench.cpu.contestants`."""

from bench.cpu.contestants import PINNED, Contestant

# What one call of the peak does, whatever the layer.
PEAK_FLOPS = 1 << 30

PEERS = {
    "numpy": Contestant("NumPy", f"{__name__}.with_numpy"),
    "eager": Contestant("PyTorch", f"{__name__}.with_torch"),
    "xla": Contestant("XLA", f"{__name__}.with_jax", {"JAX_ENABLE_X64": "true"}),
    "ort": Contestant("ONNX Runtime", f"{__name__}.with_ort", {"ORT_DISABLE_TELEMETRY": "1"}),
    "openvino": Contestant("OpenVINO", f"{__name__}.with_openvino"),
}
CONTESTANTS = {
    **PEERS,
    "peak": Contestant("Peak", f"{__name__}.peak", PINNED),
    "tazza": Contestant("Tazza", f"{__name__}.with_tazza"),
    "dynamic": Contestant("Dynamic batch", f"{__name__}.with_tazza"),
}
