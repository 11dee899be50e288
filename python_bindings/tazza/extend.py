"""What a front end needs beyond `tazza` itself.

A front end translates a model into a Python function of traced arrays, and leaves the rest to the
compiler. `tazza.torch` and `tazza.caffe2` use nothing else of the package.
"""

from tazza._base.dtypes import as_dtype
from tazza._base.lazy import cached_property, delaying_forks
from tazza._jit.closed import jit_closed
from tazza._jit.with_names import with_names
from tazza._native import MAX_RANK, describe_file, write_file
from tazza._ops.checks import require, require_at_most
from tazza._ops.dialect import emit
from tazza._ops.reductions import standardize

__all__ = [
    "MAX_RANK",
    "as_dtype",
    "cached_property",
    "delaying_forks",
    "describe_file",
    "emit",
    "jit_closed",
    "require",
    "require_at_most",
    "standardize",
    "with_names",
    "write_file",
]
