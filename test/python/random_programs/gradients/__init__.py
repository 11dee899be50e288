"""Random float64 programs whose `tz.jvp` and `tz.vjp` are compared with finite differences."""
