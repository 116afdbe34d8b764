"""Machine operations that Numba has no name for."""

from typing import Any

from numba import extending, types
from numba.core import cgutils

# Its declared type leaves in the typing context, which callers do not pass.
intrinsic: Any = extending.intrinsic


@intrinsic
def lowest_bit(_typing: Any, word: Any) -> Any:
    """The place of the lowest 1 in a word that has one."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.true_bit)

    return word(word), generate


@intrinsic
def stretch(_typing: Any, array: Any, _start: Any, _length: Any) -> Any:
    """`array[start : start + length]`, without the checks for negative and excessive bounds."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        whole, start, length = arguments
        part = context.make_array(array)(context, builder, whole)
        part.data = builder.gep(part.data, [start])
        part.nitems, part.shape = length, cgutils.pack_array(builder, [length])
        return part._getvalue()

    return array(array, types.int64, types.int64), generate
