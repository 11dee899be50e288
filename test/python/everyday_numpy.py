"""NumPy as people write it: one snippet a line, whose last statement is its value.

The operands are float64 unless it says otherwise:

- x, y: (4, 3); p: the same, positive; b: bools; k: integers; image: bytes
- v, w: (6,); i: integers from 0 to 2; c: bools
- u: (3,); m: (3, 3); t: (2, 3, 4); s: a Python float
"""

import numpy as np


def make_operands():
    generator = np.random.default_rng(0)
    shapes = {"x": (4, 3), "y": (4, 3), "v": 6, "w": 6, "u": 3, "m": (3, 3), "t": (2, 3, 4)}
    floats = {name: generator.normal(size=shape) for name, shape in shapes.items()}
    return floats | {
        "p": abs(floats["x"]) + 0.1,
        "b": floats["y"] > 0,
        "c": np.array([True, False, True, True, False, False]),
        "k": generator.integers(-30, 30, (4, 3)),
        "i": np.array([2, 0, 1, 1, 2, 0]),
        "image": generator.integers(0, 256, (4, 3), np.uint8),
        "s": 0.75,
    }


SNIPPETS = {
    "operators": """
        x + y * 2 - 1
        x / p
        k // 4
        k % 5
        x**2
        2.0**x
        p**-0.5
        -abs(x)
        divmod(k, 7)
        (x > 0) & ~b | (y < -1)
        b ^ (x >= y)
        image >> 4 | image << 4
        x @ m
        u @ u
        t.mT @ m
        x * s + s
        round(x[0, 0], 2)
        sum(x)
        sum(row.max() for row in x)
        z = x.copy(); z += y; z *= 2; z
        z = x.copy(); z @= m; z
        z = k.copy(); z //= 3; z
        a, _, d = x.T; a - d
    """,
    "math": """
        np.sqrt(p)
        np.exp(-x**2 / 2)
        np.log(p) + np.log1p(p) + np.expm1(x)
        np.log2(p), np.log10(p), np.exp2(x)
        np.sin(x), np.cos(x), np.tan(x)
        np.arctan2(y, x)
        np.arcsin(np.tanh(x)), np.arccos(np.tanh(x))
        np.sinh(x), np.cosh(x), np.arcsinh(x)
        np.hypot(x, y)
        np.deg2rad(x), np.degrees(x)
        np.square(x), np.cbrt(x), np.reciprocal(p)
        np.power(p, y), np.float_power(p, 2)
        np.sign(x), np.signbit(x), np.copysign(p, y)
        np.floor(x), np.ceil(x), np.trunc(x), np.rint(x)
        np.round(x, 2)
        np.mod(x, 1), np.fmod(x, 1)
        np.modf(x * 3)
        np.frexp(x)
        np.ldexp(x, k)
        np.nextafter(x, np.inf)
        np.nextafter(x.astype(np.float32), 0)
        np.spacing(x)
        np.logaddexp(x, y)
        np.logaddexp2(x, y)
        np.gcd(k, 12)
        np.lcm(k, 6)
        np.bitwise_count(image)
        np.maximum(x, 0), np.fmin(x, y)
        np.clip(x, -1, 1)
        np.clip(x, None, u)
        np.clip(x, min=0)
        np.clip(k, 0, 9, dtype=np.float32)
        z = x.copy(); np.clip(z, 0, 1, z); z
        np.heaviside(x, 0.5)
        np.sinc(x)
        np.nan_to_num(np.log(x))
        np.angle(x)
        np.unwrap(v * 4)
        np.unwrap(x * 200, period=360, axis=0)
        np.real(x), np.imag(x), np.conj(x)
        np.real_if_close(x)
        np.add(x, y, dtype=np.float32)
        np.divide(x, y, out=np.zeros_like(x), where=b)
        np.multiply.outer(u, v)
        np.subtract.outer(v, v)
    """,
    "special": """
        special.erf(x)
        special.erfc(x)
        special.expit(x)
        special.gammaln(p)
        special.digamma(p)
        special.ndtr(x)
        special.logit(p / 9)
        special.log_expit(x)
        special.xlogy(b * p, p)
        special.xlog1py(b * p, p)
        special.entr(p)
        special.rel_entr(x * b, y), special.rel_entr(p, p + 1e-9), special.rel_entr(p, p * 1e-310)
        special.huber(y, x), special.log1p(p), special.expm1(x)
        special.erf(x.astype(np.float32))
        z = np.empty_like(x); special.expit(x, out=z); z
    """,
    "logic": """
        np.where(b, x, 0)
        np.where(x > 0)
        np.select([x < -1, x > 1], [x, y], 0)
        np.piecewise(v, [v < 0, v >= 0], [-1, 1])
        np.piecewise(v, [v < 0], [lambda a: -a, lambda a: a * a])
        np.choose(i, [v, w, v * w])
        i.choose([10, 20, 30])
        np.isnan(x).any(), np.isfinite(x).all(), np.isinf(x)
        np.isposinf(x), np.isneginf(x)
        np.isreal(x), np.iscomplex(x)
        np.iscomplexobj(x), np.isscalar(x)
        np.isclose(x, y, atol=1)
        np.allclose(x, y)
        np.array_equal(k, k)
        np.array_equiv(u, m)
        np.logical_and(b, x), np.logical_not(b), np.logical_xor(b, x > 0)
        np.logical_and.reduce(b, axis=1)
        np.logical_xor.reduce(b)
        np.bitwise_or.reduce(image, axis=1)
        np.bitwise_and.reduce(image)
        np.bitwise_xor.reduce(image, axis=None)
        np.packbits(b)
        np.packbits(b, axis=1, bitorder="little")
        np.unpackbits(image, axis=1)
        np.isin(k, [1, 2, 3])
    """,
    "reductions": """
        x.sum(), x.sum(0), x.sum(axis=1, keepdims=True)
        t.sum(axis=(0, 2))
        b.sum(), b.mean()
        image.sum(dtype=np.int32)
        x.sum(where=b)
        x.prod(1)
        x.mean(0), x.std(0, ddof=1), x.var()
        x.max(), x.min(1), x.max(initial=0)
        x.argmax(), x.argmin(1)
        np.unravel_index(x.argmax(), x.shape)
        np.ptp(x, axis=0)
        np.average(x, axis=1, weights=p[0])
        np.count_nonzero(b, axis=0)
        b.any(1), b.all()
        np.nansum(np.log(x)), np.nanmean(np.log(x))
        np.nanmax(np.log(x)), np.nanstd(np.log(x))
        np.nanargmax(np.log(v))
        np.add.reduce(x, axis=1)
        np.maximum.reduce(x)
        np.logaddexp.reduce(x)
        np.hypot.reduce(x, axis=1)
        np.gcd.reduce(k), np.lcm.reduce(i + 1)
        x.cumsum(), x.cumsum(0)
        np.cumulative_sum(v, include_initial=True)
        np.nancumsum(np.log(v))
        x.cumprod(1)
        np.maximum.accumulate(v)
        np.add.reduceat(v, [0, 2, 5])
        np.apply_along_axis(lambda row: row - row.mean(), 1, x)
        np.apply_along_axis(np.sum, 0, t)
        np.apply_over_axes(np.sum, t, [0, 2])
    """,
    "statistics": """
        np.cov(x)
        np.cov(x, rowvar=False)
        np.cov(v, w)
        np.cov(v, w, ddof=0)[0, 1]
        np.cov(x.T, aweights=p[:, 0])
        np.corrcoef(v, w)[0, 1]
        np.corrcoef(x.T)
        np.median(v)
        np.median(x, axis=0)
        np.percentile(v, [25, 75])
        np.quantile(x, 0.9, axis=1)
        np.nanmedian(np.log(v))
        np.bincount(i)
        np.bincount(i, weights=v, minlength=5)
        np.histogram(v, bins=4)
        np.histogram(v, bins="auto")
        np.histogram(v, bins=[-1, 0, 1])
        np.digitize(v, [-1, 0, 1])
        (x - x.mean(0)) / x.std(0)
        np.exp(x - x.max(1, keepdims=True)) / np.exp(x - x.max(1, keepdims=True)).sum(1)[:, None]
    """,
    "sorting": """
        np.sort(v)
        np.sort(x, axis=0)[::-1]
        np.argsort(v)
        v.argsort()[-3:]
        x[x[:, 0].argsort()]
        z = v.copy(); z.sort(); z
        np.partition(v, 2)[2]
        v[np.argpartition(v, 2)[2]]
        np.lexsort((v, i))
        np.unique(i)
        np.unique(i, return_counts=True)
        np.unique(i, return_inverse=True)
        np.searchsorted(np.cumsum(abs(v)), w)
        np.interp(w, np.cumsum(abs(v)), v)
    """,
    "calculus": """
        np.diff(v)
        np.diff(x, 2, axis=0)
        np.diff(v, prepend=0)
        np.ediff1d(x)
        np.ediff1d(v, to_begin=0, to_end=[1, 2])
        np.gradient(v)
        np.gradient(x, 0.5, axis=0)
        np.gradient(v, edge_order=2)
        np.gradient(v, np.cumsum(abs(w)))
        np.gradient(x, p.cumsum(0)[:, 0], 2.0, edge_order=2)
        np.trapezoid(v, dx=0.1)
        np.trapezoid(v, w)
        np.convolve(v, np.ones(3) / 3, mode="same")
        np.correlate(v, u)
        np.polyval([1, -2, 3], x)
        np.polyval(u, v)
        np.polyadd(u, v), np.polysub(u, v)
        np.polymul(u, v)
        np.polyder(v)
        np.polyint(u)
        np.vander(u)
        np.vander(v, 3, increasing=True)
    """,
    "algebra": """
        np.dot(x, u), x.dot(m)
        np.inner(v, w), np.vdot(x, y)
        np.outer(u, v)
        np.matmul(t, x)
        np.matvec(m, u), np.vecmat(u, m)
        np.vecdot(x, y)
        np.tensordot(t, x, axes=([2, 1], [0, 1]))
        np.einsum("ij,ij->i", x, y)
        np.einsum("ii", m)
        np.kron(m, x)
        np.cross(x, y)
        np.cross(u, [0, 0, 1])
        np.cross(x.T, y.T, axis=0)
        np.linalg.cross(x, u)
        np.trace(m), m.trace(1)
        np.linalg.trace(t), np.linalg.diagonal(t)
        np.linalg.matrix_transpose(t)
        np.linalg.norm(v), np.linalg.norm(x, axis=1, keepdims=True)
        np.linalg.norm(x, "fro"), np.linalg.norm(v, np.inf)
        np.linalg.norm(x[:, None] - y[None], axis=-1)
        np.linalg.vector_norm(t, axis=(1, 2))
        np.linalg.vector_norm(x, ord=1)
        np.linalg.matrix_norm(t)
        np.linalg.matrix_power(m, 5)
        np.linalg.multi_dot([x, m, u])
        m + np.eye(3) * s
        np.diag(m), np.diag(u), np.diag(u, 1)
        np.diagflat(u)
        np.triu(m, 1), np.tril(x)
        m[np.triu_indices(3, 1)]
        m[np.triu_indices_from(m, k=1)]
        m[np.tril_indices_from(m)]
        z = m.copy(); z[np.diag_indices_from(z)] += 1; z
        z = m.copy(); np.fill_diagonal(z, 0); z
    """,
    "shapes": """
        x.reshape(-1), x.reshape(2, -1), x.reshape((3, 4), order="F")
        x.ravel(), x.flatten(), x.flatten("F")
        x.T, t.transpose(2, 0, 1), t.swapaxes(0, 1)
        np.permute_dims(t, (1, 0, 2))
        np.moveaxis(t, 0, -1)
        np.rollaxis(t, 2)
        x[None].squeeze(), np.expand_dims(v, (0, 2))
        np.atleast_2d(v), np.atleast_3d(x)
        np.broadcast_to(u, (4, 3))
        np.broadcast_to(u, (2, 3), subok=True)
        np.broadcast_arrays(u, x)
        np.flip(x), np.fliplr(x), np.flipud(x)
        np.rot90(x)
        np.roll(v, 2), np.roll(x, (1, -1), (0, 1))
        np.tile(u, (2, 2))
        np.repeat(x, 2, axis=0), v.repeat(i)
        np.resize(v, (3, 3))
        np.trim_zeros(i)
        np.trim_zeros(v * c, "b")
        np.pad(x, 1)
        np.pad(x, ((1, 0), (0, 2)), constant_values=-1)
        np.pad(v, 2, mode="reflect"), np.pad(v, 2, "edge"), np.pad(v, 2, "wrap")
        np.pad(x, 1, mode="mean")
        np.pad(v, (1, 2), mode="maximum")
        np.pad(v, 3, mode="linear_ramp", end_values=1)
        np.lib.stride_tricks.sliding_window_view(v, 3).mean(-1)
        x.shape, x.ndim, x.size, len(x), x.nbytes, x.itemsize
        np.shape(x), np.ndim(x), np.size(x, 1)
    """,
    "joining": """
        np.concatenate([x, y]), np.concatenate((x, y), axis=1)
        np.concatenate([[0], v])
        np.concatenate([x, k], dtype=np.float32)
        np.concat([v, w])
        np.stack([v, w], axis=-1)
        np.stack([i, i], dtype=np.float32)
        np.vstack([x, u]), np.hstack([v, u]), np.dstack([x, y])
        np.vstack([x, u], dtype=np.float32)
        np.hstack([x, np.ones((4, 1))])
        np.column_stack([v, w])
        np.block([[m, u[:, None]], [u, 1]])
        np.block([[x, y], [y, x]])
        np.block([v, 0, w])
        np.append(v, 1.0), np.append(x, y, axis=0)
        np.insert(v, 0, 1.0)
        np.insert(x, 1, 0, axis=1)
        np.insert(x, 2, u, axis=0)
        np.insert(v, [1, 4, 1], u)
        np.insert(v, v.argmax(), 0)
        np.insert(v, i, w)
        np.delete(v, 2)
        np.delete(x, [0, -1], axis=0)
        np.delete(x, np.s_[::2], 1)
        np.delete(v, v.argmax())
        np.delete(v, np.where(v < 0))
        np.delete(v, c)
        np.split(v, 3), np.split(x, [1, 3])
        np.array_split(v, 4)
        np.hsplit(x, 3), np.vsplit(x, 2)
        np.unstack(x, axis=1)
    """,
    "indexing": """
        x[0], x[-1, 1], x[:, 0]
        x[1:3, ::-1], v[::2]
        t[..., None, 1]
        x[b], x[x[:, 0] > 0]
        v[i], x[[0, 2]], x[:, [2, 0]]
        x[np.arange(4), x.argmax(1)]
        x[np.ix_([0, 2], [1, 2])]
        x[np.ix_(i, i)]
        x[np.ix_(b[:, 0], b[0])]
        x[np.nonzero(b)], b.nonzero()
        np.argwhere(b), np.flatnonzero(c)
        np.take(v, i), x.take([0, 1], axis=1)
        np.take_along_axis(x, x.argmax(1, keepdims=True), 1)
        np.compress(c, v)
        x.compress([True, False, True], axis=1)
        np.extract(b, x)
        np.ravel_multi_index((i, i), (3, 4))
        x.flat[5], x.flat[i]
        sum(x.flat)
        x.diagonal()
        v[v.argmax()]
        (i[:, None] == np.arange(3)).astype(float)
    """,
    "assignment": """
        z = x.copy(); z[0] = 1; z
        z = x.copy(); z[:, 1:] = y[:, :2]; z
        z = x.copy(); z[b] = 0; z
        z = x.copy(); z[z < 0] *= 0.1; z
        z = x.copy(); z[b] = y[b]; z
        z = x.copy(); z[[0, 1]] = z[[1, 0]]; z
        z = np.zeros_like(v); z[i] += 1; z
        z = np.zeros_like(v); np.add.at(z, i, w); z
        z = np.zeros_like(v); np.maximum.at(z, i, w); z
        z = x.copy(); z.fill(s); z
        z = m.copy(); z.flat[::4] += 1; z
        z = x.copy(); z.flat = u; z
        z = x.copy(); np.copyto(z, y, where=b); z
        z = x.copy(); np.putmask(z, b, y); z
        z = x.copy(); np.place(z, b, u); z
        z = v.copy(); np.put(z, [0, 2], [7, 8]); z
        z = x.copy(); np.put_along_axis(z, x.argmax(1)[:, None], 0, 1); z
        z = x.copy(); np.exp(z, out=z); z
        z = np.empty_like(u); np.dot(m, u, out=z); z
        z = x.copy(); row = z[1]; row *= 2; z
        x[0] = 0; x
        x -= 0.1 * y; x
    """,
    "creation": """
        np.zeros_like(x), np.ones_like(k), np.full_like(x, s)
        np.zeros_like(x, dtype=bool), np.ones_like(x, shape=(2,))
        np.zeros_like(x, order="C")
        np.ones_like(x, device=x.device)
        np.full_like(x, 2, np.int8, "C")
        x + np.zeros(x.shape), x * np.ones(3, x.dtype)
        np.arange(len(v)) * v
        np.linspace(0, 1, len(v)) * v
        np.linspace(v.min(), v.max(), 5)
        np.linspace(0, s, 4, endpoint=False)
        np.linspace(0, v.max() * 9, 4, dtype=int)
        np.linspace(0, s, 4, dtype=np.float32)
        np.linspace(0, s, 4, retstep=True)
        np.linspace(u, u + 1, 4, axis=-1)
        np.logspace(0, s, 4)
        np.geomspace(p.min(), p.max(), 5)
        np.meshgrid(u, v)
        np.meshgrid(u, v, indexing="ij", copy=False)
        np.eye(3, like=x) * x[:3]
        np.identity(3, like=x), np.tri(3, like=x)
        np.copy(x), x.copy(order="F")
    """,
    "types": """
        x.astype(np.float32), x.astype(int), k.astype("uint8"), x.astype(bool)
        x.astype(y.dtype, copy=False)
        np.astype(x, np.float16)
        (image / 255).astype(np.float32)
        (p * 50).round().clip(0, 255).astype(np.uint8)
        x.view(np.int64)
        np.result_type(x, k).name
        np.can_cast(k, np.float64)
        np.common_type(x, k).__name__
        np.issubdtype(x.dtype, np.floating)
        x + np.finfo(x.dtype).eps
        isinstance(x, np.ndarray), isinstance(x.sum(), float)
        x.real, x.imag, x.conj()
        x.device
        x.to_device("cpu")
        x.__array_namespace__().sum(x)
    """,
}

# These stay refused. Each group is headed by what its error says.
REFUSED = {
    "no matrix factorizations": """
        np.linalg.inv(m)
        np.linalg.solve(m, u)
        np.linalg.det(m)
        np.linalg.cholesky(x.T @ x)
        np.linalg.eigh(m + m.T)
        np.linalg.svd(x)
        np.linalg.qr(x)
        np.linalg.pinv(x)
        np.linalg.lstsq(x, y)
        np.linalg.matrix_rank(x)
        np.linalg.matrix_power(m, -1)
        np.polyfit(v, w, 1)
        np.roots(u)
    """,
    "no FFTs": """
        np.fft.fft(v)
        np.fft.rfft2(x)
    """,
    "complex": """
        x * 1j
        x.astype(complex)
    """,
    "cannot become a NumPy array": """
        np.asarray(x)
        np.array([v, w])
        np.float32(x)
        np.eye(3)[i]
        np.vectorize(abs)(x)
    """,
    "SCIPY_ARRAY_API=1": """
        special.logsumexp(x)
    """,
    "cannot become a Python number": """
        float(x.sum())
        x[0, 0].item()
        x.tolist()
        f"{x.sum():.2f}"
    """,
    "cannot branch": """
        x if x.sum() > 0 else -x
        max(v[0], v[1])
    """,
    "has no memory": """
        x.strides
        x.flags.c_contiguous
        x.tobytes()
    """,
}


def split_lines(text):
    return [line.strip() for line in text.strip().splitlines()]


def compile_snippet(snippet):
    """A function of the operands."""
    from scipy import special

    *statements, value = snippet.split("; ")
    body = "; ".join([*statements, f"return {value}"])
    scope = {"np": np, "special": special}
    exec(f"def snippet({', '.join(make_operands())}): {body}", scope)
    return scope["snippet"]
