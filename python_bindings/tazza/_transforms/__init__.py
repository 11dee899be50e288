"""The derivatives of functions: those that Tazza's user asks for, and those that PyTorch does."""

from tazza._base.lazy import delaying_forks
from tazza._jit.recipes import Call, Recipe, serve_recordings_with


def _load_autograd() -> Recipe[Call]:
    # At the top, this would import PyTorch.
    with delaying_forks:
        from tazza._transforms.torch_autograd import AUTOGRAD_CALL

    return AUTOGRAD_CALL


serve_recordings_with(_load_autograd)
