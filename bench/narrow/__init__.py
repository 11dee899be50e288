"""Measures products of narrow types."""
