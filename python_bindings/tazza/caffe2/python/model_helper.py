"""A net together with the net that initializes its parameters."""

# ruff: noqa: N802

from collections.abc import Callable, Mapping
from typing import Any

from tazza.caffe2.python import core


class ModelHelper:
    """Operators, and the other methods of a net, go to `net`."""

    def __init__(
        self,
        name: str | None = None,
        init_params: bool = True,
        arg_scope: Mapping[str, Any] | None = None,
    ) -> None:
        self.name = name or "model"
        self.net = core.Net(self.name)
        self.param_init_net = core.Net(f"{self.name}_init")
        self.init_params = init_params
        # The default arguments of brew's layers.
        self.arg_scope = {"order": "NCHW", **(arg_scope or {})}
        self.params: list[core.BlobReference] = []
        self.param_to_grad: dict[core.BlobReference, core.BlobReference] = {}

    def GetParams(self) -> list[core.BlobReference]:
        return [*self.params]

    def AddGradientOperators(self, *args: Any, **kwargs: Any) -> Mapping[Any, core.BlobReference]:
        gradients = self.net.AddGradientOperators(*args, **kwargs)
        self.param_to_grad = {p: gradients[p] for p in self.params if p in gradients}
        return gradients

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_"):
            raise AttributeError(name)
        method: Callable[..., Any] = getattr(self.net, name)
        return method
