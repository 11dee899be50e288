"""Caffe2's protobuf messages."""
