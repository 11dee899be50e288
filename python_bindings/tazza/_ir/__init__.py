"""Builds a program from immutable `Value`s and `Size`s. Ops are written in these terms.

`graph` holds the program, and `primitives` adds the dialect's ops to it. `operands`, `options`,
`broadcasting` and `indexing` spell out NumPy's rules. `recordings` keeps a program to build again.
"""
