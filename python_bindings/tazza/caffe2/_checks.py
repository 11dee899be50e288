"""What the assertions of the test helpers run and compare."""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from tazza.caffe2._gradients import BackwardPass
from tazza.caffe2._instances import instantiate
from tazza.caffe2._tracing import infer
from tazza.caffe2._values import Array, Int8Tensor, copy_out
from tazza.caffe2._workspace import Workspace
from tazza.caffe2.proto.caffe2_pb2 import CPU, DeviceOption, NetDef, OperatorDef

# Finite differences are taken at this many elements from each end of an input.
_PROBES_AT_EACH_END = 3


class Trial:
    """One operator on one device, with inputs that are fed afresh for each run."""

    def __init__(
        self,
        option: DeviceOption,
        op: OperatorDef,
        inputs: Sequence[Any],
        input_options: Mapping[str, DeviceOption] | None,
    ) -> None:
        if len(inputs) < len(op.input):
            raise ValueError(f"{op.type} reads {len(op.input)} inputs, but {len(inputs)} are given")
        self.op = OperatorDef()
        self.op.CopyFrom(op)
        self.op.device_option.CopyFrom(option)
        if not option.HasField("random_seed") and op.device_option.HasField("random_seed"):
            self.op.device_option.random_seed = op.device_option.random_seed
        self.inputs = dict(zip(op.input, inputs, strict=False))
        self._input_options = input_options or {}

    def feed(self, workspace: Workspace, changes: Mapping[str, Any] | None = None) -> Workspace:
        for blob, value in {**self.inputs, **(changes or {})}.items():
            workspace.feed_blob(blob, value, self._input_options.get(blob, self.op.device_option))
        return workspace

    def run(self, changes: Mapping[str, Any] | None = None, *, optimize: bool = True) -> Workspace:
        workspace = self.feed(Workspace(optimize=optimize), changes)
        workspace.run(self.op)
        return workspace

    def check_inference(self, finished: Workspace) -> None:
        """Fails unless tracing alone finds the shapes and dtypes of the outputs."""
        inference = infer(instantiate(NetDef(op=[self.op])), self.feed(Workspace()).values)
        for blob in self.op.output:
            output = finished.fetch_blob(blob)
            found = inference.shapes.get(blob), inference.dtypes.get(blob)
            if found != ([*output.shape], output.dtype):
                raise AssertionError(f"{blob!r} is {output.dtype} {output.shape}, not {found}")

    def differentiate(
        self, outputs: Iterable[str], grad_ops: Sequence[OperatorDef] | None = None
    ) -> dict[str, Array]:
        """The gradients of half the outputs' sum of squares, for the inputs that have one."""
        forward = self.run()
        seeds = {blob: f"{blob}_grad" for blob in outputs}
        workspace = self.feed(Workspace(), {seeds[y]: forward.fetch_blob(y) for y in seeds})
        if grad_ops is None:
            backward = BackwardPass([self.op], seeds)
            ops, gradients = [*backward.copies[0].values(), self.op], backward.gradients
            ops += [*backward.copies[1].values(), *backward.ops]
        else:
            ops, gradients = [self.op, *grad_ops], {x: f"{x}_grad" for x in self.inputs}
        workspace.run(NetDef(op=ops, device_option=self.op.device_option))
        return {
            blob: workspace.fetch_blob(gradients[blob])
            for blob in self.inputs
            if blob in gradients and workspace.has_blob(gradients[blob])
        }

    def estimate_slope(self, blob: str, index: int, outputs: Sequence[str], step: float) -> float:
        """The central difference of that same loss, along one element of an input."""
        losses, points = [], []
        for direction in (1, -1):
            moved = np.array(self.inputs[blob])
            moved.flat[index] += direction * step
            workspace = self.run({blob: moved})
            values = (workspace.fetch_blob(y).astype(np.float64) for y in outputs)
            losses.append(sum(float(np.sum(y * y)) for y in values) / 2)
            points.append(float(moved.flat[index]))
        # The input's dtype rounds the step.
        return (losses[0] - losses[1]) / (points[0] - points[1] or 2 * step)


def check_gradient(
    trial: Trial,
    blob: str,
    outputs: Sequence[str],
    grad_ops: Sequence[OperatorDef] | None,
    threshold: float,
    step: float,
) -> None:
    gradient, x = trial.differentiate(outputs, grad_ops).get(blob), trial.inputs[blob]
    if gradient is None:
        raise AssertionError(f"{trial.op.type} gives {blob!r} no gradient")
    if gradient.shape != x.shape:
        raise AssertionError(f"{blob!r} has shape {x.shape}, but its gradient has {gradient.shape}")
    indices = range(x.size)
    probes = sorted({*indices[:_PROBES_AT_EACH_END], *indices[-_PROBES_AT_EACH_END:]})
    np.testing.assert_allclose(
        gradient.ravel()[probes],
        [trial.estimate_slope(blob, index, outputs, step) for index in probes],
        rtol=threshold,
        atol=threshold,
        err_msg=f"the gradient of {blob!r} differs from finite differences at {probes}",
    )


def check_devices(trials: Sequence[Trial], outputs: Sequence[str], threshold: float) -> None:
    """Compares the plain pipeline on the CPU with the tuned one on each device."""
    if not trials:
        return
    for trial in trials:
        # Without a seed, random fills could not agree.
        if not trial.op.device_option.HasField("random_seed"):
            trial.op.device_option.random_seed = zlib.crc32(trial.op.type.encode())
    first = trials[0]
    on_cpu = DeviceOption(device_type=CPU, random_seed=first.op.device_option.random_seed)
    inputs = [first.inputs[blob] for blob in first.op.input]
    plain = Trial(on_cpu, first.op, inputs, None).run(optimize=False)
    for trial in trials:
        tuned = trial.run()
        device = "the CPU" if trial.op.device_option.device_type == CPU else "CUDA"
        for blob in outputs:
            message = f"{blob!r} differs between the tuned pipeline on {device} and the plain one"
            for actual, expected in zip(_unpack(tuned, blob), _unpack(plain, blob), strict=True):
                assert_close(actual, expected, threshold, threshold, message)


def _unpack(workspace: Workspace, blob: str) -> list[Array]:
    value = workspace.values[blob]
    return [*map(copy_out, value if isinstance(value, Int8Tensor) else [value])]


def assert_close(actual: Array, expected: Any, rtol: float, atol: float, message: str) -> None:
    if actual.dtype.kind == "O":
        np.testing.assert_array_equal(actual, expected, err_msg=message)
    else:
        np.testing.assert_allclose(actual, expected, rtol=rtol, atol=atol, err_msg=message)
