"""Seeded random programs, run on both CPU pipelines or on a GPU, and compared with NumPy.

    cd test/python && python -m random_programs --seed 0 --count 1000 --jobs 2

A program is a list of Python expressions that call `tz`. Each is evaluated twice: traced by tazza,
and with `reference` in the place of `tz`, which gives every element the interval that the numerical
contract allows it. To cover one more function, add it to `reference` and give it an entry in
`moves` or another module of moves. Those of `control_moves` nest programs in branches, loops and
batches.

With `--gradients` the programs are differentiable and in float64, and their `tz.jvp` and `tz.vjp`
are compared with finite differences of the reference. A function that has a pole, or that never
rounds, also needs an entry in `gradients.points`.
"""
