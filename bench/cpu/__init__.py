"""The CPU benchmark. Workers may run on Python 3.9, so what they import must too."""
