"""Caffe2's Python API. Names and parameters are spelled as they are there."""
