"""The rules of the operators. Importing a module registers its own."""

from tazza.onnx._operators import (  # noqa: F401
    activations,
    arithmetic,
    control_flow,
    creation,
    detection,
    draws,
    indexing,
    ngrams,
    norms,
    optimizers,
    products,
    quantized,
    recurrent,
    reductions,
    resizing,
    sampling,
    sequences,
    shapes,
    signal,
    windows,
)
