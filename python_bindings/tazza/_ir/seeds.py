"""The seeds of random fills that are given none."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from tazza._base.dtypes import UINT64
from tazza._base.errors import TraceError
from tazza._ir import primitives
from tazza._ir.graph import Value, get_graph

# 2**64 over the golden ratio. Its multiples lie far apart, so nested steps get distinct seeds.
_STRIDE = 0x9E3779B97F4A7C15


def add_fresh_seed() -> Value:
    """A uint64 scalar that is new on every call, and for each step and row of the open regions."""
    seed, region = _add_seed_of_call(), get_graph().region
    while region is not None:
        if (number := region.number) is not None:
            data = number if isinstance(number, Value) else primitives.from_size(number)
            spread = primitives.pointwise("multiply", seed, primitives.scalar(_STRIDE, UINT64))
            seed = primitives.pointwise("add", spread, primitives.cast(data, UINT64))
        region = region.parent
    return seed


def _add_seed_of_call() -> Value:
    """An argument beyond the user's own."""
    graph = get_graph()
    if graph.replayed_seeds is not None:
        return primitives.scalar(next(graph.replayed_seeds), UINT64)
    if not graph.has_fresh_seeds:
        raise TraceError(
            "a random fill in an exported function needs a seed. Pass seed=, and to choose it "
            "on each call, make it an argument and export that as Spec((), 'uint64')"
        )
    graph.seed_count += 1
    return graph.add_argument(UINT64, ())


@contextmanager
def replay_seeds(seeds: Iterable[int]) -> Iterator[None]:
    """Within this, the seeds of an earlier call take the place of fresh ones."""
    graph = get_graph()
    outer, graph.replayed_seeds = graph.replayed_seeds, iter(seeds)
    try:
        yield
    finally:
        graph.replayed_seeds = outer
