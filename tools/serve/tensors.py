"""The data types of the Open Inference Protocol, and the values of each that are the easiest to get wrong."""

import ml_dtypes
import numpy as np

from tools.cases.case import Array

DATATYPES: dict[str, np.dtype] = {
    "BOOL": np.dtype(bool),
    **{f"{kind}{bits}": np.dtype(f"{kind.lower()}{bits}") for kind in ("INT", "UINT") for bits in (8, 16, 32, 64)},
    **{f"FP{bits}": np.dtype(f"float{bits}") for bits in (16, 32, 64)},
    "BF16": np.dtype(ml_dtypes.bfloat16),
    "BYTES": np.dtype(object),
}


def datatype_of(array: Array) -> str:
    return next(name for name, dtype in DATATYPES.items() if dtype == array.dtype)


def extremes(datatype: str) -> Array:
    """Return six values that JSON can carry."""
    dtype = DATATYPES[datatype]
    if datatype == "BYTES":
        return np.array([text.encode() for text in ("naïve 東京 🌊", "", 'a"b\\c\n', "<&>", "1", "x" * 300)], dtype)
    if datatype == "BOOL":
        return np.array([True, False, False, True, True, False])
    if "INT" in datatype:
        whole = np.iinfo(dtype)
        return np.array([whole.max, whole.min, whole.max - 1, whole.min + 1, 0, 1], dtype)
    real = ml_dtypes.finfo(dtype)
    return np.array([real.max, real.min, real.smallest_normal, real.smallest_subnormal, -0.0, 1 / 3], dtype)


def beyond_json(datatype: str) -> Array:
    values = [b"\xff\xfe", b"\0a\0"] if datatype == "BYTES" else [np.nan, np.inf, -np.inf]
    return np.array(values, DATATYPES[datatype])


def assert_identical(got: Array, want: Array) -> None:
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    if want.dtype == object:  # clients give str for what came as JSON
        assert [item.encode() if isinstance(item, str) else item for item in got.flat] == list(want.flat)
    else:
        assert got.tobytes() == want.tobytes(), f"{got} is not {want}"
