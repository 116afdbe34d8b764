"""LIBSVM's lines of a label and index:value pairs."""

import io
import re

import numpy as np
import pyarrow as pa

from timberguard.errors import InputError
from timberguard.readers.cells import WRITTEN, Cells, gather
from timberguard.readers.limits import LIMITS, check_limit
from timberguard.readers.settings import ReadSettings

_WIDE = 1000


def read_libsvm(text: bytes, settings: ReadSettings, like: Cells | None = None) -> Cells:
    """`like` is the training file, whose columns a test file gets."""
    from sklearn.datasets import load_svmlight_file

    check_limit("rows", text.count(b"\n"))
    firsts = re.findall(rb"(?m)^[ \t]*+([^\s#]*+)", text)  # as written: +1 stays +1
    labels, lines = pa.array(filter(None, firsts), WRITTEN), np.flatnonzero(list(map(bool, firsts))) + 1
    matrix, _ = load_svmlight_file(io.BytesIO(text), zero_based=True)
    check_limit("sparse columns", matrix.shape[1])
    first = like.first_feature if like else int(0 not in matrix.indices)
    if like and like.sparse is not None:
        matrix.resize(len(lines), like.sparse.shape[1] + first)
    matrix = matrix[:, first:]
    rows, width = matrix.shape
    settings.label = settings.label or "label"
    is_wide = (width > _WIDE and matrix.nnz < rows * width / 10) or rows * width > LIMITS["cells"]
    if like.sparse is not None if like else is_wide or width >= LIMITS["columns"]:
        if not (fit := np.abs(matrix.data) <= np.finfo(np.float32).max).all():
            line = lines[np.searchsorted(matrix.indptr, fit.argmin(), "right") - 1]
            raise InputError(
                f"Line {line} holds {matrix.data[fit.argmin()]}, which a tree model cannot take."
            )
        return Cells({"label": pa.chunked_array([labels])}, lines, sparse=matrix, first_feature=first)
    check_limit("cells", rows * width)
    names = [f"feature_{first + place}" for place in range(width)]
    cells = gather(["label", *names], [labels, *map(pa.array, matrix.toarray(order="F").T)], lines, [])
    cells.first_feature = first
    return cells
