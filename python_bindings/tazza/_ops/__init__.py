"""The ops, a module for each group. `define` says how one is written."""
