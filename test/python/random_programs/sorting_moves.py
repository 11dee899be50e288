"""Moves that sort, select and search, and running products and extremes."""


def _pick_axis(b):
    name, x = b.pick(lambda value: value.ndim > 0)
    return name, x, b.random.randrange(x.ndim)


def sort(b):
    name, _, axis = _pick_axis(b)
    b.add_step(
        f"tz.{b.choose('sort', 'sort', 'argsort')}({name}, {axis}, descending={b.chance(0.3)})"
    )


def top_k(b):
    name, x, axis = _pick_axis(b)
    b.add_step(f"tz.top_k({name}, {b.choose(0, 1, 2, 5, x.shape[axis])}, axis={axis})")


def partition(b):
    name, x, axis = _pick_axis(b)
    rank = b.random.randrange(x.shape[axis])
    b.add_step(f"np.partition({name}, {rank}, {axis})[{':, ' * axis}{rank}]")


def search(b):
    name, x = b.pick()
    table = b.add_input((b.choose(0, 1, 2, 7, 33),), x.dtype.name)
    ordered = f"tz.sort({table}, 0, descending=False)"
    b.add_step(f"np.searchsorted({ordered}, {name}, {b.choose('left', 'right')!r})")


def accumulate(b):
    name, _, axis = _pick_axis(b)
    if b.chance(0.4):
        b.add_step(f"np.cumprod({name}, {axis})")
    else:
        b.add_step(f"accumulate({b.choose('maximum', 'minimum')!r}, {name}, {axis})")


WEIGHTS = {sort: 3, top_k: 1.5, partition: 1, search: 1, accumulate: 3}
