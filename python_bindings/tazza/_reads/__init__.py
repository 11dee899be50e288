"""Finds out what a function reads while it is traced, so that each later call can check it.

`watcher` has Python report each instruction of the user's code, `follower` works out what those
read, and `state` makes guards of the reads that are of objects which outlive the call. What cannot
be followed exactly is guarded more widely, and what cannot be guarded is traced on every call.
"""
