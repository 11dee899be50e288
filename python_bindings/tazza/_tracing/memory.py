"""What a traced array and its views would share in NumPy."""

from tazza._base.errors import TraceError
from tazza._base.location import Location, find_user_line
from tazza._ir.graph import Value

_LAYOUT_DECIDES = (
    "NumPy's reshape and ravel give a view or a copy by the layout in memory, which is not known "
    "here. Take a .copy() before reshaping, or assign to the one array that you go on to use"
)
_DERIVATIVE_PARTS = (
    "a function that is differentiated cannot both write to an argument and reach its memory in "
    "another way. Assign to a .copy()"
)


class _Kin:
    """Memories that may be one in NumPy. Only the last that was written can be used."""

    def __init__(self) -> None:
        self.writes = 0
        self.last_write: Location | None = None
        self.was_loan_written = False


class Memory:
    __slots__ = (
        "_kin",
        "_kin_writes_seen",
        "is_loan",
        "is_row_major",
        "region",
        "value",
        "version",
        "writers",
    )

    def __init__(self, value: Value, *, is_row_major: bool) -> None:
        # What it holds now, and how often that has changed.
        self.value = value
        self.version = 0
        # Whether NumPy would be sure to store it so, without gaps.
        self.is_row_major = is_row_major
        # The one region in which it can be written.
        self.region = value.graph.region
        # The numbers of the arguments through which it has been written.
        self.writers: frozenset[int] = frozenset()
        # Whether it stands in for an argument of a function that is being differentiated.
        self.is_loan = False
        self._kin: _Kin | None = None
        self._kin_writes_seen = 0

    def make_kin(self, value: Value) -> "Memory":
        """Other memory, unless a write to one of the two shows that it matters."""
        if self._kin is None:
            self._kin = _Kin()
        other = Memory(value, is_row_major=False)
        other._kin, other._kin_writes_seen = self._kin, self._kin_writes_seen
        return other

    def require_current(self) -> None:
        kin = self._kin
        if kin is not None and kin.writes != self._kin_writes_seen:
            reason = _DERIVATIVE_PARTS if self.is_loan or kin.was_loan_written else _LAYOUT_DECIDES
            raise TraceError(
                f"the assignment at {kin.last_write} may also have changed this array, through a "
                f"view: {reason}"
            )

    def catch_up(self) -> None:
        """For one who is about to repeat here what was written elsewhere."""
        if self._kin is not None:
            self._kin_writes_seen = self._kin.writes

    def store(self, value: Value, writer: int | None) -> None:
        self.value = value
        self.version += 1
        if writer is not None:
            self.writers |= {writer}
        if (kin := self._kin) is not None:
            kin.writes += 1
            kin.last_write, kin.was_loan_written = find_user_line(), self.is_loan
            self._kin_writes_seen = kin.writes
