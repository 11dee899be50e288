"""Races loops, batched gradients and updates in place against JAX."""
