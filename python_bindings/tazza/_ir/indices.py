"""Builds the IR for symbolic sizes, each once in every scope that needs it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Literal

from tazza import _native
from tazza._base.errors import TraceError
from tazza._ir import sizes
from tazza._ir.lifetimes import Lifetimes, report_escape
from tazza._ir.sizes import Derivation, Monomial, Size, SizeTable, Symbolic
from tazza._ir.tape import Recorder

_MAX_CHAINED_TERMS = 32


class Indices:
    """The handles of values of type `index`."""

    def __init__(
        self, table: SizeTable, builder: _native.Builder | Recorder, lifetimes: Lifetimes
    ) -> None:
        # Where each symbol is read: an axis of a tensor, the data of a scalar, or a loop's index.
        self.sources: dict[Size, tuple[int, int | Literal["data", "index"]]] = {}
        self._table = table
        self._builder = builder
        self._lifetimes = lifetimes
        self._handles: dict[Size, int] = {}

    def get(self, size: Size) -> int:
        """The low 64 bits of a size."""
        if size not in self._handles:
            self._handles[size] = self._build(size)
        return self._handles[size]

    @contextmanager
    def scope(self) -> Iterator[None]:
        """What is built within this is forgotten after it."""
        count = len(self._handles)
        try:
            yield
        finally:
            while len(self._handles) > count:
                self._handles.popitem()

    def name_outside(self, size: Size) -> Size | None:
        """A size of what a region has yielded, unless only that region had a name for it."""
        ended = self._lifetimes.ended
        sources = [self.sources[symbol] for symbol in sizes.find_symbols(size)]
        inner = [(ended[handle], place) for handle, place in sources if handle in ended]
        for region, place in inner:
            if isinstance(place, str):
                cause = "the loop's index" if place == "index" else "data that it reads"
                raise TraceError(
                    f"{region} returns an array whose shape depends on {cause}. Keep the shape "
                    "fixed: write np.where(mask, x, 0) for x[mask], and "
                    "x[start + tz.arange(count)] for a slice that may pass the end"
                )
        return None if inner else size

    def _build(self, size: Size) -> int:
        if isinstance(size, int):
            wrapped = (size - sizes.INT64_MIN) % 2**64 + sizes.INT64_MIN
            return self._add("arith.constant", [], f"{{value = {wrapped} : index}}")
        if size.table is not self._table:
            raise report_escape()
        if size in self.sources:
            return self._read(*self.sources[size])

        if len(size.terms) > _MAX_CHAINED_TERMS:
            # Cuts at powers of two keep the recursion shallow, and let running sums share parts.
            cut = 2 ** ((len(size.terms) - 1).bit_length() - 1)
            parts = size.terms[:cut], size.terms[cut:]
            return self._apply("addi", *(Symbolic(self._table, part) for part in parts))
        monomial, coefficient = size.terms[-1]
        term = self._get_term(monomial, coefficient)
        if size != term:
            return self._apply("addi", term, size - term)
        if coefficient != 1:
            return self._apply("muli", self._get_term(monomial), coefficient)
        if len(monomial) > 1:
            return self._apply("muli", self._get_term(monomial[:-1]), self._get_term(monomial[-1:]))
        derivation = self._table.atoms[monomial[0]].derivation
        assert derivation is not None
        return self._build_derivation(derivation)

    def _read(self, handle: int, place: int | str) -> int:
        self._lifetimes.require_live(handle)
        if isinstance(place, int):
            return self._add("tensor.dim", [handle, self.get(place)])
        return self._add("tazza.to_size", [handle]) if place == "data" else handle

    def _build_derivation(self, derivation: Derivation) -> int:
        operation, lhs, rhs = derivation
        if operation in ("min", "max"):
            return self._apply(f"{operation}si", lhs, rhs)
        if sizes.get_bounds(lhs).low >= 0:
            return self._apply("divui" if operation == "floordiv" else "remui", lhs, rhs)
        if operation == "floordiv":
            return self._apply("floordivsi", lhs, rhs)
        return self.get(lhs - lhs // rhs * rhs)

    def _get_term(self, monomial: Monomial, coefficient: int = 1) -> Symbolic:
        return Symbolic(self._table, ((monomial, coefficient),))

    def _apply(self, name: str, lhs: Size, rhs: Size) -> int:
        return self._add(f"arith.{name}", [self.get(lhs), self.get(rhs)])

    def _add(self, name: str, operands: Sequence[int], attributes: str = "") -> int:
        return self._builder.add_op(name, operands, attributes)[0]
