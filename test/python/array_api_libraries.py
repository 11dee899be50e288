"""Runs SciPy's and scikit-learn's own functions under jit. It needs SCIPY_ARRAY_API=1."""

import numpy as np
import sklearn
from scipy import integrate, special, stats
from scipy.cluster.vq import whiten
from scipy.spatial.transform import Rotation
from sklearn import preprocessing
from sklearn.metrics import pairwise
from sklearn.utils import extmath

import tazza as tz

CALLS = {
    "softmax": lambda x, y: special.softmax(x, axis=1),
    "log_softmax": lambda x, y: special.log_softmax(x, axis=0),
    "logsumexp": lambda x, y: special.logsumexp(x, axis=1),
    "logsumexp of all": lambda x, y: special.logsumexp(x, b=abs(y)),
    "erfc": lambda x, y: special.erfc(x),
    "rel_entr": lambda x, y: special.rel_entr(abs(x), abs(y)),
    "zscore": lambda x, y: stats.zscore(x, ddof=1),
    "skew": lambda x, y: stats.skew(x),
    "kurtosis": lambda x, y: stats.kurtosis(x, axis=None),
    "gmean": lambda x, y: stats.gmean(abs(x)),
    "sem": lambda x, y: stats.sem(x),
    "variation": lambda x, y: stats.variation(x),
    "entropy": lambda x, y: stats.entropy(abs(x)),
    "circmean": lambda x, y: stats.circmean(x),
    "trim_mean": lambda x, y: stats.trim_mean(x, 0.2),
    "trapezoid": lambda x, y: integrate.trapezoid(x, y),
    "cumulative_trapezoid": lambda x, y: integrate.cumulative_trapezoid(x, initial=0),
    "whiten": lambda x, y: whiten(x, check_finite=False),
    "whiten a vector": lambda x, y: whiten(x[0], check_finite=False),
    "Rotation": lambda x, y: Rotation.from_quat(x).apply(y[:, :3]),
    "cosine_similarity": pairwise.cosine_similarity,
    "euclidean_distances": pairwise.euclidean_distances,
    "rbf_kernel": pairwise.rbf_kernel,
    "polynomial_kernel": pairwise.polynomial_kernel,
    "normalize": lambda x, y: preprocessing.normalize(x),
    "extmath.softmax": lambda x, y: extmath.softmax(x),
}


def check(name, call):
    traces, generator = [], np.random.default_rng(0)
    compiled = tz.jit(lambda x, y: traces.append(name) or call(x, y), optimize=False)
    for _ in range(3):
        x, y = generator.normal(size=(2, 7, 4))
        np.testing.assert_allclose(compiled(x, y), call(x, y), 1e-10, 1e-13, err_msg=name)
    # A library's first call may fill a cache that it also reads.
    assert len(traces) <= 2, f"{name} is traced on every call"


if __name__ == "__main__":
    sklearn.set_config(array_api_dispatch=True, assume_finite=True)
    for entry in CALLS.items():
        check(*entry)
