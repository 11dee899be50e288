"""What to write in place of NumPy's functions and methods that cannot be traced."""

from tazza._base.errors import TraceError

_OUTSIDE = "Call it outside jit, and pass its result as an argument"
_NAMES_BY_ADVICE = {
    f"Tazza has no matrix factorizations. {_OUTSIDE}": (
        "cholesky cond det eig eigh eigvals eigvalsh inv lstsq matrix_rank pinv polyfit qr roots "
        "slogdet solve svd svdvals tensorinv tensorsolve"
    ),
    f"Tazza has no FFTs, and no complex numbers. {_OUTSIDE}": (
        "fft fft2 fftn hfft ifft ifft2 ifftn ihfft irfft irfft2 irfftn rfft rfft2 rfftn"
    ),
    "Use np.resize or .reshape()": "resize",
    "A traced array has no memory, so leave its layout to the compiler": (
        "strides flags data ctypes base tobytes shares_memory may_share_memory"
    ),
}


def report_unsupported(what: str, name: str) -> TraceError:
    return TraceError(f"{what} is not supported under jit. {get_advice(name)}")


def get_advice(name: str) -> str:
    for advice, names in _NAMES_BY_ADVICE.items():
        if name in names.split():
            return advice
    return f"{_OUTSIDE}, or write it with the functions in the tazza namespace"
