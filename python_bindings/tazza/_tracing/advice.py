"""What to write in place of NumPy's functions and methods that cannot be traced."""

from tazza._base.errors import TraceError

_OUTSIDE = "Call it outside jit, and pass its result as an argument"
_NAMES_BY_ADVICE = {
    "Write it with @": "matvec vecmat matrix_power cov corrcoef",
    f"Nothing sorts yet. {_OUTSIDE}; np.max, np.min and np.argmax do work": (
        "sort argsort partition argpartition lexsort unique median nanmedian percentile "
        "nanpercentile quantile nanquantile"
    ),
    "For a few edges, count those passed: (x[..., None] >= edges).sum(-1)": (
        "searchsorted digitize interp"
    ),
    "Compute each element's bin, and count them with np.bincount": "histogram histogram2d",
    "For a few values, write (x[..., None] == values).any(-1)": "isin",
    "Only sums run. For positive values, write np.exp(np.cumsum(np.log(x)))": (
        "cumprod cumulative_prod nancumprod"
    ),
    "Write the function on whole arrays, with axis= where it reduces": (
        "apply_along_axis apply_over_axes"
    ),
    f"Only np.add has this method. {_OUTSIDE}": "at accumulate",
    "Write tz.erf or tz.sigmoid": "erf expit",
    "Write np.linalg.norm": "vector_norm matrix_norm",
    "Use np.where or np.select": "piecewise choose",
    "Assign through an index array or a mask, as in x[indices] = values": "put place",
    "Join slices with np.concatenate, or select with a mask": "insert delete",
    "Use .ravel() or .reshape()": "flat resize",
    "A traced array has no memory, so leave its layout to the compiler": (
        "strides flags data ctypes base shares_memory may_share_memory"
    ),
}


def report_unsupported(what: str, name: str) -> TraceError:
    return TraceError(f"{what} is not supported under jit. {get_advice(name)}")


def get_advice(name: str) -> str:
    for advice, names in _NAMES_BY_ADVICE.items():
        if name in names.split():
            return advice
    return f"{_OUTSIDE}, or write it with the functions in the tazza namespace"
