"""Records declared once, as classes, for mypy, NumPy and Numba alike.

    class Seat(Struct):
        forecaster: Int32

gives `Seat.DTYPE`. An element of an array of them has the fields as attributes, by reference, in
compiled code and in Python. The array gives a whole column by its name.
"""

import inspect
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Generic, Self, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

Int8 = Annotated[int, "i1"]
Int16 = Annotated[int, "<i2"]
Int32 = Annotated[int, "<i4"]
Int64 = Annotated[int, "<i8"]
UInt8 = Annotated[int, "u1"]
UInt16 = Annotated[int, "<u2"]
Float = Annotated[float, "<f8"]
Flag = Annotated[bool, "?"]

if TYPE_CHECKING:
    _Element = object  # so that mypy knows only the declared fields
else:
    _Element = np.void


class Struct(_Element):
    """Fields are laid out in order, aligned as in C. A subclass's follow its parent's.

    An array within a record is `Annotated[Floats, "f8", length]`.
    """

    DTYPE: ClassVar[np.dtype[Any]]
    _FIELDS: ClassVar[list[tuple[Any, ...]]] = []

    def __init_subclass__(cls) -> None:
        own = [(name, *hint.__metadata__) for name, hint in inspect.get_annotations(cls).items()]
        cls._FIELDS = [*cls._FIELDS, *own]
        cls.DTYPE = np.dtype((cls, np.dtype(cls._FIELDS, align=True)))
        for name, *_ in own:
            setattr(cls, name, _field(name, widen=cls.DTYPE[name].kind in "biu"))

    @classmethod
    def zeros(cls, count: int) -> "Structs[Self]":
        array: Any = np.zeros(count, cls.DTYPE)
        return array  # type: ignore[no-any-return]

    @classmethod
    def first_of(cls, array: "Structs[Self]") -> Self:
        """As `array[0]`, with fields that are ten times as quick. Its arrays act as lists."""
        record: Self = np.ctypeslib.as_ctypes_type(cls.DTYPE).from_buffer(array.view(np.uint8))
        return record


def _field(name: str, *, widen: bool) -> property:
    """Compiled code widens a narrow integer as it reads it. So does this, to a Python int."""

    def read(record: Any) -> Any:
        return record[name].item() if widen else record[name]

    def write(record: Any, value: Any) -> None:
        record[name] = value

    return property(read, write)


S = TypeVar("S", bound=Struct)


class Structs(np.ndarray[Any, Any], Generic[S]):
    """The type of an array of one kind of Struct. At run time that is a plain ndarray."""

    if TYPE_CHECKING:

        @overload  # type: ignore[override, no-overload-impl]
        def __getitem__(self, index: int) -> S: ...
        @overload
        def __getitem__(self, field: str) -> NDArray[Any]: ...
        @overload
        def __getitem__(self, some: slice | NDArray[Any]) -> Self: ...
