"""The parts of NumPy that work on traced values, but have no name in the tazza namespace.

Each is a formula over the ops, mostly written as NumPy code on proxies. Importing a module
registers what it defines. `rare` lists those that wait until they are needed.
"""

from tazza._base.lazy import delaying_forks
from tazza._ops.numpy_api import copies, keywords, options, statistics
from tazza._tracing.proxy import defer_overrides

__all__ = ["copies", "keywords", "options", "statistics"]


def _load_rare() -> None:
    # At the top, these would slow `import tazza`.
    with delaying_forks:
        from tazza._ops.numpy_api.rare import scipy_special

    scipy_special.register_imported()


defer_overrides(_load_rare)
