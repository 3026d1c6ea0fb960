"""Work on rows that come in blocks, written as pure functions of one block.

Any block's value can be worked out again, so a lost worker or a killed process changes no result.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from kentroid.kernels.arrays import Array

#: What a pass gives: a few arrays, of O(kd) numbers or a sample.
Result = tuple[Any, ...]
Combine = Callable[[Any, Any], Result]


class PerBlock:
    """function(*arguments) for each block, where any `PerBlock` among them stands for that block's value."""

    def __init__(self, function: Callable[..., Any], *arguments: Any, kept: Any = None) -> None:
        """`kept` is the type of a value with an entry for each row that later passes will use again."""
        self.function, self.arguments, self.kept = function, arguments, kept


#: The block's place among all rows, as a slice.
SPAN = PerBlock(slice)


class Blocks(ABC):
    """Runs passes. Blocks are never empty, and their boundaries depend on the data alone."""

    #: C-ordered float32 or float64.
    rows: PerBlock

    @abstractmethod
    def weights(self, given: Any) -> PerBlock:
        """The user's weights in float64, checked only for their shape."""

    @abstractmethod
    def reduce(self, value: PerBlock, combine: Combine, title: str) -> Result:
        """All blocks' results in one, always combined in the same order."""

    @abstractmethod
    def collect(self, value: PerBlock, dtype: Any) -> Any:
        """An array with the value's entry for each row, kept where the rows are."""

    @abstractmethod
    def take(self, rows: Array) -> Array: ...
