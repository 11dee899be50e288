"""Batch normalization over a batch that is spread across processes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.nn.modules.lazy import LazyModuleMixin

from tazza import DTypeError, InvalidValueError, UnsupportedError
from tazza.torch import _batch_norm_kernels as kernels

_STATE = ("weight", "bias", "running_mean", "running_var", "num_batches_tracked")

F = TypeVar("F", bound=Callable[..., Any])
# Each channel's mean and biased variance.
Moments: TypeAlias = tuple[Tensor, Tensor]


def _hide_from_dynamo(function: F) -> F:
    disable: Callable[..., F] = torch.compiler.disable
    return disable(function, reason="SyncBatchNorm may wait for other ranks")


# DistributedDataParallel refuses any subclass of torch.nn.SyncBatchNorm on a CPU.
class SyncBatchNorm(_BatchNorm):
    """`torch.nn.SyncBatchNorm` in Tazza's kernels, for CPUs too.

    In training, each rank of `process_group` normalizes its shard with the statistics of the whole
    batch. Shards may differ in size, and may be empty. In evaluation, or without a process group
    of several ranks, it is plain batch normalization.
    """

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        process_group: dist.ProcessGroup | None = None,
        device: torch.device | str | int | None = None,
        dtype: torch.dtype | None = None,
        *,
        bias: bool = True,
    ) -> None:
        # Not every PyTorch has this option.
        options = {} if bias else {"bias": False}
        super().__init__(
            num_features, eps, momentum, affine, track_running_stats, device, dtype, **options
        )
        self.process_group = process_group

    @classmethod
    def convert_sync_batchnorm(
        cls, module: nn.Module, process_group: dist.ProcessGroup | None = None
    ) -> nn.Module:
        """Replaces each batch norm in `module` with a SyncBatchNorm that shares its tensors.

        Returns `module`, or its replacement. A subclass with its own `forward` is refused, since
        what that adds would be lost.
        """
        # Nothing changes until all layers are known to convert.
        replacements: dict[nn.Module | None, nn.Module] = {
            layer: cls._convert_layer(layer, name, process_group)
            for name, layer in module.named_modules()
            if isinstance(layer, _BatchNorm)
        }
        for parent in list(module.modules()):
            # `named_children` would list a layer that is used twice only once.
            for name, child in list(parent._modules.items()):
                if child in replacements:
                    parent.add_module(name, replacements[child])
        return replacements.get(module, module)

    @classmethod
    def _convert_layer(
        cls, layer: _BatchNorm, name: str, process_group: dist.ProcessGroup | None
    ) -> SyncBatchNorm:
        refusal = f"cannot convert {f'layer {name!r}, ' if name else ''}a {type(layer).__name__}"
        if isinstance(layer, LazyModuleMixin):
            raise InvalidValueError(f"{refusal}: it has no size until the model has run once")
        known = (_BatchNorm, nn.SyncBatchNorm, SyncBatchNorm, cls)
        if all(type(layer).forward is not kind.forward for kind in known):
            raise InvalidValueError(f"{refusal}: it has its own forward, which would be lost")

        options = (layer.eps, layer.momentum, layer.affine, layer.track_running_stats)
        result = cls(layer.num_features, *options, process_group)
        for attribute in (*_STATE, "training", "qconfig"):
            if hasattr(layer, attribute):
                setattr(result, attribute, getattr(layer, attribute))
        return result

    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        if not self.training and torch.compiler.is_compiling():
            # With no collective to run, the back end can fuse this with its neighbours.
            return super().forward(input)
        return self._normalize(input)

    def _check_input_dim(self, input: Tensor) -> None:
        if input.ndim < 2:
            raise InvalidValueError(f"SyncBatchNorm needs a rank of 2 or more, not {input.ndim}")

    def _check_channels(self, x: Tensor) -> None:
        if not x.is_floating_point():
            raise DTypeError(f"SyncBatchNorm needs floats, not {x.dtype}")
        if x.shape[1] == 0:
            raise InvalidValueError("SyncBatchNorm needs at least one channel")
        for vector in (self.weight, self.bias, self.running_mean, self.running_var):
            if vector is not None and vector.shape != x.shape[1:2]:
                raise InvalidValueError(
                    f"SyncBatchNorm has {vector.numel()} channels, but its input has {x.shape[1]}"
                )

    def _count_ranks(self) -> int:
        if self.training and dist.is_available() and dist.is_initialized():
            return dist.get_world_size(self.process_group)
        return 1

    @_hide_from_dynamo
    def _normalize(self, x: Tensor) -> Tensor:
        self._check_channels(x)
        running = (self.running_mean, self.running_var, self.num_batches_tracked)
        if not self.training and self.running_mean is not None and self.running_var is not None:
            moments = self.running_mean, self.running_var
            if torch.is_grad_enabled():
                # A training call may update them before the backward pass.
                moments = moments[0].clone(), moments[1].clone()
            return self._normalize_with(x, moments)

        ranks = self._count_ranks()
        y, *statistics = self._normalize_shard(x, ranks) if ranks > 1 else self._normalize_batch(x)
        if self.training and self.track_running_stats and self.running_mean is not None:
            momentum = None if self.momentum is None else float(self.momentum)
            kernels.update_running(running, *statistics, momentum, out=running)
            if y.requires_grad:
                _extend_recomputation()
        return y

    def _get_options(self, x: Tensor) -> tuple[float, bool]:
        return float(self.eps), _is_channels_last(x)

    def _normalize_with(self, x: Tensor, moments: tuple[Tensor | None, ...]) -> Tensor:
        y: Tensor = kernels.normalize(x, self.weight, self.bias, moments, *self._get_options(x))[0]
        return y

    def _normalize_batch(self, x: Tensor) -> tuple[Tensor, float, Moments]:
        count = float(x.numel() // x.shape[1])
        _check_count(count)
        if count == 0:
            # The moments of nothing are NaN, which would reach the weight's gradient.
            ones = x.new_ones(x.shape[1])
            return self._normalize_with(x, (ones, ones)), count, (ones, ones)
        y, moments = kernels.normalize(x, self.weight, self.bias, (), *self._get_options(x))
        return y, count, moments

    def _normalize_shard(self, x: Tensor, ranks: int) -> tuple[Tensor, Tensor, Moments]:
        summary = kernels.summarize(x.detach())
        summaries = summary.new_empty(ranks, *summary.shape)
        dist.all_gather(list(summaries.unbind()), summary, self.process_group)
        count, moments = kernels.merge(summaries)
        # Reading the count waits for a GPU, and a larger shard settles the matter.
        if x.numel() <= x.shape[1]:
            _check_count(float(count))
        operands = (x, self.weight, self.bias, count, moments)
        y = _NormalizeShard.apply(*operands, self._get_options(x), self.process_group)
        return y, count, moments


class _NormalizeShard(torch.autograd.Function):
    """Normalizes with the whole batch's moments, and differentiates through them."""

    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        weight: Tensor | None,
        bias: Tensor | None,
        count: Tensor,
        moments: Moments,
        options: tuple[float, bool],
        group: dist.ProcessGroup | None,
    ) -> Tensor:
        ctx.save_for_backward(x, weight, bias, count, *moments)
        ctx.options, ctx.group = options, group
        y: Tensor = kernels.normalize(x, weight, bias, moments, *options)[0]
        return y

    @staticmethod
    @_hide_from_dynamo
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise UnsupportedError(
                "SyncBatchNorm has no second derivative across ranks, so it refuses create_graph"
            )
        x, weight, bias, count, *moments = ctx.saved_tensors
        epsilon, _ = ctx.options
        # The parameters' gradients stay this shard's, since DistributedDataParallel merges those.
        sums, dweight, dbias = kernels.sum_gradients(x, dy, weight, bias, moments, epsilon)
        dx = None
        if ctx.needs_input_grad[0]:
            dist.all_reduce(sums, group=ctx.group)
            dx = kernels.find_input_gradient(x, dy, weight, sums, count, moments, *ctx.options)
        return dx, dweight, dbias, None, None, None, None


def _extend_recomputation() -> None:
    """Saves a tensor for backward, since a checkpoint recomputes only up to the last that is saved.

    PyTorch's own layer saves its statistics after it has updated the running ones.
    """
    torch.empty(0, requires_grad=True).exp()


def _check_count(count: float) -> None:
    if count == 1:
        raise InvalidValueError(
            "SyncBatchNorm needs more than 1 value in each channel, over all ranks, for a variance"
        )


def _is_channels_last(x: Tensor) -> bool:
    """PyTorch keeps that layout at ranks 4 and 5, and makes all other results contiguous."""
    return x.ndim in (4, 5) and x.stride(1) == 1 and not x.is_contiguous()
