"""Tells tests whether they run on an AMD GPU."""

from collections.abc import Iterable

from tazza.caffe2.proto.caffe2_pb2 import HIP, DeviceOption


def run_in_hip(gc: DeviceOption, dc: Iterable[DeviceOption]) -> bool:
    return any(option.device_type == HIP for option in (gc, *dc))
