"""Tazza inside PyTorch. `torch.compile(model, backend="tazza")` needs no import."""

from typing import TYPE_CHECKING, Any

from tazza.extend import delaying_forks
from tazza.torch._report import Graph, Report, report

if TYPE_CHECKING:
    from tazza.torch._sync_batch_norm import SyncBatchNorm

__all__ = ["Graph", "Report", "SyncBatchNorm", "report"]


def __getattr__(name: str) -> Any:
    # It loads Dynamo, which takes seconds.
    if name == "SyncBatchNorm":
        with delaying_forks:
            from tazza.torch._sync_batch_norm import SyncBatchNorm

        return SyncBatchNorm
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
