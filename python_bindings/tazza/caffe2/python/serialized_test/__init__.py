"""Test helpers that, in Caffe2, compare with stored archives."""
