"""NumPy's and SciPy's matrices, to and from the buffers that the C module handles."""

from typing import Any

import numpy as np

REALS = (np.dtype(np.float64), np.dtype(np.float32))
MAX_DIMENSION = 2**31 - 1


def packed(array: Any, dtype: Any) -> Any:
    """The array itself if its layout allows, or else a copy."""
    flags = array.flags
    if flags.c_contiguous and flags.aligned and array.dtype == dtype:
        return array
    return np.array(array, dtype, order="C")


def reals(array: Any) -> Any:
    if array.dtype.kind not in "biuf":
        raise TypeError(f"DML's matrices hold real numbers, not {array.dtype}")
    return packed(array, array.dtype if array.dtype in REALS else np.float64)


def sparse_parts(matrix: Any) -> tuple[Any, ...]:
    csr = (matrix.reshape(-1, 1) if matrix.ndim == 1 else matrix).tocsr()
    if max(csr.shape) > MAX_DIMENSION:
        raise ValueError(f"a matrix has at most {MAX_DIMENSION} rows and columns, not {csr.shape}")
    if len(csr.indptr) != csr.shape[0] + 1 or csr.indptr[-1] > min(len(csr.data), len(csr.indices)):
        raise ValueError("the arrays of this CSR matrix do not fit each other")
    if not csr.has_canonical_format:
        csr = csr.copy()
        csr.sum_duplicates()
    return *csr.shape, reals(csr.data), packed(csr.indptr, np.int64), packed(csr.indices, np.int32)


def parts(value: Any) -> Any:
    """Rows, columns, values and for CSR its row starts and columns; or else a Python scalar."""
    if type(value) is not np.ndarray:
        if hasattr(value, "tocsr"):
            return sparse_parts(value)
        if not hasattr(value, "__array__"):
            raise TypeError(f"cannot pass {type(value).__name__} to DML")
        is_masked = isinstance(value, np.ma.MaskedArray)
        value = np.where(value.mask, np.nan, value.data) if is_masked else np.asarray(value)
    if value.ndim == 0:
        return value.item() if value.dtype.kind in "biu" else float(reals(value))
    if value.ndim > 2:
        raise ValueError(f"a matrix has two dimensions, not the shape {value.shape}")
    return len(value), value.shape[1] if value.ndim == 2 else 1, reals(value)


dense = np.ndarray


def sparse(
    shape: tuple[int, int], dtype: str, values: Any, starts: Any, columns: Any, densifies: bool
) -> Any:
    # SciPy takes longer to import than most calls take to run.
    from scipy.sparse import csr_array

    arrays = np.frombuffer(values, dtype), np.frombuffer(columns, "i"), np.frombuffer(starts, "q")
    # SciPy wants one type for both index arrays, and that of the long one should stay.
    row_starts = arrays[2].astype(np.int32 if len(arrays[0]) <= MAX_DIMENSION else np.int64)
    matrix = csr_array((*arrays[:2], row_starts), shape)
    matrix.has_canonical_format = True
    return matrix.toarray() if densifies else matrix
