"""Tazza inside PyTorch. `torch.compile(model, backend="tazza")` needs no import."""

from tazza.torch._report import Graph, Report, report

__all__ = ["Graph", "Report", "report"]
