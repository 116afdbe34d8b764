"""Machine operations that Numba has no name for."""

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

# Its declared type leaves in the typing context, which callers do not pass.
intrinsic: Any = extending.intrinsic

VECTOR = 16  # 32-bit numbers. LLVM splits a vector that is wider than the processor's.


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


@intrinsic
def count_lower(_typing: Any, keys: Any, _start: Any, counts: Any) -> Any:
    """`counts[i] = (keys < keys[i]).sum()`, for a vector of i from `start`.

    Keys are 32-bit and below 2**31. Both arrays need room for a whole vector, even past the last key.
    """

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        source = context.make_array(keys)(context, builder, arguments[0])
        target = context.make_array(counts)(context, builder, arguments[2])
        vector = ir.VectorType(ir.IntType(32), VECTOR)
        zeros = vector(None)

        def vector_at(array: Any) -> Any:
            return builder.bitcast(builder.gep(array.data, [arguments[1]]), vector.as_pointer())

        own, total = builder.load(vector_at(source), align=4), cgutils.alloca_once_value(builder, zeros)
        with cgutils.for_range(builder, source.nitems) as loop:
            key = builder.load(builder.gep(source.data, [loop.index]))
            other = builder.shuffle_vector(builder.insert_element(zeros, key, key.type(0)), zeros, zeros)
            is_lower = builder.lshr(builder.sub(other, own), vector([31] * VECTOR))  # the sign bit
            builder.store(builder.add(builder.load(total), is_lower), total)
        builder.store(builder.load(total), vector_at(target), align=4)

    return types.void(keys, types.int64, counts), generate
