"""Dataclasses, mappings and registered classes, wherever a tuple or a dict can go."""

import collections
import dataclasses
import functools
import gc
import types
import weakref
from collections.abc import Mapping
from typing import Generic, TypeVar

import numpy as np
import pytest

import tazza as tz

X, Y = np.arange(3.0), np.arange(3.0) + 5


@dataclasses.dataclass
class Layer:
    w: object
    b: object = None


@dataclasses.dataclass(frozen=True, slots=True, kw_only=True)
class Slotted:
    w: object
    b: object


@dataclasses.dataclass
class Checked:
    w: object
    b: object

    def __post_init__(self):
        self.w = np.asarray(self.w) * 2
        self.total = self.w + self.b


@dataclasses.dataclass
class Activated:
    w: object
    activation: object = dataclasses.field(default=np.tanh, metadata={"static": True})


class Named(Mapping):
    def __init__(self, name, **items):
        self.name, self._items = name, items

    def __getitem__(self, key):
        return self._items[key]

    def __iter__(self):
        return iter(self._items)

    def __len__(self):
        return len(self._items)


class Pairs(Mapping):
    def __init__(self, items):
        self._pairs = tuple(items.items())

    def __getitem__(self, key):
        return dict(self._pairs)[key]

    def __iter__(self):
        return (key for key, _ in self._pairs)

    def __len__(self):
        return len(self._pairs)


class Namespace(dict):
    def __init__(self, **items):
        super().__init__(items)
        self.__dict__ = self


class Mirrored(dict):
    def __init__(self, **items):
        super().__init__(items)
        vars(self).update(items)


@tz.tree.register
class Scaled:
    def __init__(self, w, b, scale):
        self.w, self.b, self.scale = w + 0, b + 0, scale

    def tree_flatten(self):
        return (self.w, self.b), self.scale

    @classmethod
    def tree_unflatten(cls, scale, children):
        return cls(*children, scale)


MAKERS = {
    "dataclass": Layer,
    "slots": Slotted,
    "OrderedDict": collections.OrderedDict,
    "defaultdict": functools.partial(collections.defaultdict, list),
    "UserDict": collections.UserDict,
    "ChainMap": lambda w, b: collections.ChainMap({"b": b}, {"w": w, "b": "hidden"}),
    "proxy": lambda **items: types.MappingProxyType(items),
    "own mapping": functools.partial(Named, "name"),
    "pairs": lambda **items: Pairs(items),
    "namespace": Namespace,
    "mirrored": Mirrored,
    "registered": functools.partial(Scaled, scale=2),
}


def get(tree, name):
    return tree[name] if isinstance(tree, Mapping) else getattr(tree, name)


def assert_holds(tree, model, w, b):
    assert type(tree) is type(model)
    np.testing.assert_array_equal(get(tree, "w"), w, strict=True)
    np.testing.assert_array_equal(get(tree, "b"), b, strict=True)


def loss(tree):
    return (get(tree, "w") ** 2 * get(tree, "b")).sum()


@pytest.fixture(params=MAKERS)
def make(request):
    return MAKERS[request.param]


def test_arguments_and_results(make):
    traces = []

    @tz.jit
    def double(tree):
        traces.append(type(tree))
        return [tz.tree.map(lambda x: x * 2, tree)]

    for w in (X, Y):
        tree = make(w=w, b=Y)
        assert_holds(double(tree)[0], tree, w * 2, Y * 2)
    assert traces == [type(tree)]
    out = make(w=X * 0, b=X * 0)
    double(tree, out=[out])
    assert_holds(out, tree, Y * 2, Y * 2)


def test_derivatives(make):
    tree = make(w=X, b=Y)
    assert_holds(tz.grad(loss)(tree), tree, 2 * X * Y, X**2)
    assert tz.jvp(loss, (tree,), (make(w=X * 0, b=X),))[1] == (X**3).sum()
    _, pullback = tz.vjp(lambda x: make(w=x * 2, b=x * x), Y)
    np.testing.assert_array_equal(pullback(make(w=X, b=X))[0], X * (2 + 2 * Y))


def test_leaves_and_map(make):
    tree = {"inner": make(w=1, b=2), "rest": (None, [3])}
    assert tz.tree.leaves(tree) == [1, 2, 3]
    sums = tz.tree.map(lambda a, b: a + b, tree, dict(reversed(tree.items())))
    assert (get(sums["inner"], "b"), sums["rest"]) == (4, (None, [6]))


@pytest.mark.parametrize("kind", [dict, collections.OrderedDict, collections.UserDict])
def test_out_matches_by_key(kind):
    step = tz.jit(lambda tree: [kind(w=tree["w"] + tree["b"], b=tree["b"] * 2)], optimize=False)
    nested = tz.jit(lambda tree: step(tree, out=[tree]), optimize=False)
    for keys in "wb", "bw":
        tree, out = ({key: np.full(2, 1.0 + (key == "b")) for key in keys} for _ in range(2))
        step({"w": np.ones(2), "b": np.full(2, 2.0)}, out=[out])
        assert (out["w"][0], out["b"][0]) == (3, 4)
        step(tree, out=[tree])
        nested(tree)
        assert (tree["w"][0], tree["b"][0]) == (7, 8)
    with pytest.raises(tz.InvalidValueError, match=r"not a dict with the keys \['w', 'c'\]"):
        step(tree, out=[{"w": np.ones(2), "c": np.ones(2)}])


def test_is_leaf_and_deeper_trees():
    tree = [None, Layer(1, (2, 3))]
    assert tz.tree.leaves(tree, lambda x: x is None or type(x) is tuple) == [None, 1, (2, 3)]
    assert tz.tree.map(repr, tree, is_leaf=lambda x: x is None) == ["None", Layer("1", ("2", "3"))]
    assert tz.tree.map(lambda n, x: x * n, Layer(2), Layer([0])) == Layer([0, 0])


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ({"a": [1]}, {"a": [1, 2]}, r"tree 2\['a'\] must be a list of length 1, not .* length 2"),
        (
            collections.namedtuple("Point", "x y")(1, 2),
            collections.namedtuple("Cell", "y x")(1, 2),
            r"a Point with the fields \['x', 'y'\], not a Cell",
        ),
        (Layer([1]), Layer(1), r"tree 2\.w must be a list"),
        (Layer(1, 2), Slotted(w=1, b=2), "must be a Layer .* not a Slotted"),
        (Layer(1), Layer(1, 2), r"tree 2\.b must be None"),
        (Scaled(1, 2, 3), Scaled(1, 2, 4), "static data 3, not .* static data 4"),
        (collections.OrderedDict(a=1), {"b": 1}, r"keys \['a'\], not a dict with the keys \['b'\]"),
    ],
)
def test_trees_that_differ(first, second, message):
    with pytest.raises(tz.InvalidValueError, match=message):
        tz.tree.map(max, first, second)


def test_a_constructor_is_not_run_again():
    tree = Checked(X, Y)
    result = tz.jit(lambda tree: tree)(tree)
    assert_holds(result, tree, X * 2, Y)
    np.testing.assert_array_equal(result.total, X * 2 + Y)


def test_what_python_keeps_on_an_instance_is_left_out():
    T = TypeVar("T")

    @dataclasses.dataclass
    class Box(Generic[T]):
        w: T

        @functools.cached_property
        def square(self):
            return self.w**2

    box = Box[float](3.0)
    assert box.square == 9
    assert tz.grad(lambda box: box.square)(box) == Box(6.0)


def test_a_mapping_keeps_its_attributes():
    pick = tz.jit(lambda tree: (tree[tree.name], tree))
    assert [pick(Named(name, a=1.0, b=2.0))[0] for name in "abab"] == [1, 2, 1, 2]
    assert pick(Named("a", a=1.0))[1].name == "a"
    assert tz.jit(lambda tree: tree["new"])(collections.defaultdict(lambda: 7)) == 7
    for kind in (Namespace, Mirrored):
        assert tz.jit(lambda tree: tree.w * 2)(kind(w=1.5)) == 3


def test_the_arrays_of_a_file(tmp_path):
    np.savez(tmp_path / "weights", w=X, b=Y)
    with np.load(tmp_path / "weights.npz") as weights:
        assert_holds(tz.grad(loss)(weights), {}, 2 * X * Y, X**2)


def test_static_fields_select_the_code():
    apply = tz.jit(tz.grad(lambda layer: layer.activation(layer.w).sum()))
    for activation, slope in [(np.exp, np.exp), (np.sin, np.cos), (np.exp, np.exp)]:
        gradient = apply(Activated(X, activation))
        assert gradient.activation is activation
        np.testing.assert_allclose(gradient.w, slope(X))
    assert apply.compile_count == 2
    scale = tz.jit(lambda tree: tree.w * tree.scale["by"])
    assert [scale(Scaled(2.0, 0, {"by": by})) for by in (3, 4)] == [6, 8]
    with pytest.raises(KeyError):
        scale(Scaled(2.0, 0, {"other": 3}))


def test_what_a_static_field_holds_is_watched():
    options = type("Options", (), {"factor": 2})()
    scale = tz.jit(lambda layer: layer.w * layer.activation.factor)
    assert scale(Activated(1.0, options)) == 2
    options.factor = 3
    assert scale(Activated(1.0, options)) == 3


def test_a_static_dataclass_stays_whole():
    seen = []

    @tz.jit(static_argnames="options")
    def shift(x, options):
        seen.append(options[0])
        return x + 1 if options[0].w > 0 else x

    options = Slotted(w=0.5, b=print)
    assert (shift(1.0, (options,)), shift(1.0, [Slotted(w=-0.5, b=None)])) == (2, 1)
    assert seen[0] is options


def test_data_in_a_static_field_is_refused():
    with pytest.raises(tz.TraceError, match=r"argument 0 holds an array .* static field"):
        tz.jit(lambda layer: layer.w)(Activated(X, Y))
    with pytest.raises(tz.TraceError, match=r"the result holds an array .* static field"):
        tz.jit(lambda x: Activated(x, x))(X)


def test_a_tree_that_holds_itself():
    layer = Layer(X)
    layer.b = layer
    with pytest.raises(RecursionError):
        tz.jit(lambda layer: layer.w)(layer)


def test_registering_a_class_that_was_refused():
    class Point:
        def __init__(self, x):
            self.x = x

    move = tz.jit(lambda point: Point(point.x + 1))
    with pytest.raises(tz.TraceError, match=r"tz\.tree\.register"):
        move(Point(1.0))
    tz.tree.register(Point, lambda point: ([point.x], None), lambda _, children: Point(*children))
    assert move(Point(1.0)).x == 2
    tz.tree.register(Point, lambda point: point.x, Point)
    with pytest.raises(tz.DTypeError, match=r"must give \(children, static data\)"):
        move(Point(1.0))


@pytest.mark.parametrize("kind", [dict, float, np.ndarray, type("Plain", (), {}), 3])
def test_what_cannot_be_registered(kind):
    with pytest.raises(tz.Error, match=r"class|container|flatten"):
        tz.tree.register(kind)


def test_classes_do_not_pile_up():
    first = weakref.ref(dataclasses.make_dataclass("First", ["w"]))
    assert tz.tree.leaves(first()(1)) == [1]
    for _ in range(300):
        tz.tree.leaves(type("Leaf", (), {})())
    gc.collect()
    assert first() is None


def test_export_names_fields_and_keys(tmp_path):
    spec = tz.Spec(("n",), "float64")

    @tz.jit
    def step(model):
        return Layer(model.w["first"] + model.b, model.b * 2)

    model = Layer(collections.OrderedDict(first=spec), spec)
    header, library = step.export(tmp_path / "trees", model, shared=True, target="x86-64")
    assert "model_w_first" in header.read_text()
    np.testing.assert_array_equal(tz.load(library).step(X, Y), [X + Y, Y * 2])


def test_a_state_dict():
    torch = pytest.importorskip("torch")
    model = torch.nn.Sequential(torch.nn.Linear(2, 3), torch.nn.BatchNorm1d(3))
    before = model[0].weight.detach().clone()
    double = tz.jit(lambda state: tz.tree.map(lambda x: x * 2, state))
    for _ in range(2):
        model.load_state_dict(double(model.state_dict()))
    assert torch.equal(model[0].weight, before * 4)
    assert double.compile_count == 1

    layer = Layer(torch.ones(3, requires_grad=True), torch.full((3,), 2.0))
    tz.jit(lambda layer: Layer(layer.w * layer.b))(layer).w.sum().backward()
    assert layer.w.grad.tolist() == [2, 2, 2]


def test_loops_and_branches(make):
    def advance(tree, x):
        return make(w=get(tree, "w") + x, b=get(tree, "b") * 2)

    @tz.jit
    def run(tree, xs):
        tree = tz.fori_loop(0, 2, lambda i, tree: advance(tree, i), tree)
        tree = tz.cond(xs[0] > 0, advance, lambda tree, _: tree, tree, 10)
        return tz.scan(lambda tree, x: (advance(tree, x), tree), tree, xs)

    tree = make(w=X, b=Y)
    last, steps = run(tree, np.array([100.0, 200.0]))
    assert_holds(last, tree, X + 311, Y * 32)
    assert_holds(steps, tree, np.stack([X + 11, X + 111]), np.stack([Y * 8, Y * 16]))


def test_batches(make):
    tree = make(w=X, b=Y)
    assert_holds(tz.vmap(tz.grad(loss))(tree), tree, 2 * X * Y, X**2)
