"""Central differences of the reference, with a bound on the error of each element."""

from dataclasses import dataclass

import numpy as np

from random_programs.builder import REFUSALS, quiet_numpy
from random_programs.gradients import points
from random_programs.interval import Interval, is_float

# The second is for when the first steps over a kink.
_STEPS = (2.0**-18, 2.0**-22)
# A program whose differences are less sure than this, relative to their size, is skipped.
_MAX_UNCERTAINTY = 1e-6
# Drawn from a continuum, so that two elements are tied only if they move together.
_UNTIED_VALUES = ("normal", "spread", "positive")

_NOISE_SAMPLES = 4
# Disturbances are this much greater than rounding errors, which would otherwise drown them.
_NOISE_GAIN = 2.0**10
# So few samples can underestimate the noise.
_NOISE_MARGIN = 16


@dataclass(frozen=True)
class Estimate:
    """One result of a program. Every field has its shape."""

    value: np.ndarray
    # How far one rounding in each op moves the value.
    noise: np.ndarray
    slope: np.ndarray
    slope_error: np.ndarray

    @property
    def is_sure(self):
        typical = np.sqrt(np.sum(self.slope**2) / max(self.slope.size, 1))
        return np.all(self.slope_error <= _MAX_UNCERTAINTY * (1 + typical + np.abs(self.slope)))


def predict(program):
    """An estimate for each result, or None at a kink, a jump or a pole, or if it is invalid."""
    if not program.varied or any(x.values not in _UNTIED_VALUES for x in program.varied):
        return None
    try:
        with quiet_numpy():
            return _estimate(program)
    except REFUSALS:
        return None


def evaluate(program, arrays, library=points.LIBRARY):
    return [result.low for result in program.define(library)(*map(Interval, arrays))]


def _estimate(program):
    arrays = {x.name: x.make() for x in program.inputs}
    values = evaluate(program, arrays.values())
    if any(value.dtype != np.float64 for value in values):
        return None
    noises = _measure_noise(program, arrays.values(), values)
    directions = {x.name: t.make() for x, t in zip(program.varied, program.tangents, strict=True)}

    def evaluate_at(distance):
        moved = {name: arrays[name] + distance * t for name, t in directions.items()}
        return evaluate(program, (arrays | moved).values())

    for step in _STEPS:
        samples = [evaluate_at(share * step) for share in (-1, -0.5, 0.5, 1)]
        estimates = [
            _differentiate(step, *each) for each in zip(values, noises, *samples, strict=True)
        ]
        if all(estimate.is_sure for estimate in estimates):
            return estimates
    return None


def _differentiate(step, value, noise, far_left, left, right, far_right):
    slope, coarse_slope = (right - left) / step, (far_right - far_left) / (2 * step)
    # The gap between the one-sided slopes halves with the step, unless there is a kink. One that
    # lies at the point itself shows only here, since both central slopes then agree.
    gap = ((right - value) - (value - left)) / (step / 2)
    coarse_gap = ((far_right - value) - (value - far_left)) / step
    truncation = 2 * np.abs(coarse_slope - slope) + np.abs(coarse_gap - 2 * gap)
    return Estimate(value, noise, slope, truncation + _NOISE_MARGIN * noise / step)


def _measure_noise(program, arrays, values):
    noises = [np.zeros(value.shape) for value in values]
    for seed in range(_NOISE_SAMPLES):
        # With both signs, a comparison that rounding could decide goes both ways.
        for sign in (-1, 1):
            disturb = _make_disturbance(seed, sign)
            disturbed = [disturb(array) if is_float(array.dtype) else array for array in arrays]
            results = evaluate(program, disturbed, points.make_library(disturb))
            for noise, result, value in zip(noises, results, values, strict=True):
                np.maximum(noise, np.abs(result - value) / _NOISE_GAIN, out=noise)
    return noises


def _make_disturbance(seed, sign):
    generator = np.random.default_rng([seed, 1])
    size = sign * _NOISE_GAIN * np.finfo(np.float64).eps
    # The 1 stands for cancellation inside an op, as in a log_softmax that is nearly 0.
    return lambda array: array + size * (1 + np.abs(array)) * generator.normal(size=array.shape)
