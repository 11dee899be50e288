"""Helpers for the DNNLOWP engine."""
