"""Caffe2's quantization packages."""
