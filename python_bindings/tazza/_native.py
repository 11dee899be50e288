"""Stands where the extension module does, which Python prefers once it is built.

It also gives that module a place in the import graph, which tools read from the sources.
"""

raise ImportError("Tazza's extension module is not built for this Python; run ./dev build")
