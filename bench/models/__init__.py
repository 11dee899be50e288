"""Races `torch.compile` back ends on whole models. `./dev bench models` runs it."""
