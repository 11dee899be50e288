"""The devices of Caffe2's MKL tests. Tazza has no MKL device, so they are the usual ones."""

from tazza.caffe2.proto.caffe2_pb2 import MKLDNN, DeviceOption
from tazza.caffe2.python.hypothesis_test_util import (
    cpu_do,
    device_options,
    gcs,
    gcs_cpu_only,
    gpu_do,
)

__all__ = ["cpu_do", "device_options", "gcs", "gcs_cpu_only", "gpu_do", "mkl_do"]

mkl_do = DeviceOption(device_type=MKLDNN)
