"""Between NumPy's arrays and what a log holds. NumPy is imported only when an array is met."""

from __future__ import annotations

import math
from typing import Any

_ELEMENT_LISTS = ("float32", "float64", "uint8", "int64", "uint64", "bytes")

# Where NumPy's name differs. NumPy has no bfloat16, which a float32 holds exactly.
_NUMPY_DTYPES = {"float": "float32", "double": "float64", "bfloat16": "float32", "string": "object"}

_IMAGES_IN_A_ROW = 8


def to_numpy(tensor: Any) -> Any:
    """Returns a table's cell that holds a tensor as an array of the tensor's dtype and shape."""
    import numpy
    if hasattr(tensor, "as_py"):
        tensor = tensor.as_py()
    if isinstance(tensor["error"], str):
        raise ValueError(tensor["error"])
    dtype = _NUMPY_DTYPES.get(tensor["dtype"], tensor["dtype"].removeprefix("q"))
    name = next(name for name in _ELEMENT_LISTS if tensor[name] is not None)
    elements = numpy.array(tensor[name], dtype="object" if name == "bytes" else name)
    elements = elements.view(dtype) if dtype.startswith("complex") else elements.astype(dtype)
    return elements.reshape(tuple(tensor["shape"]))


def as_array(values: Any) -> Any:
    """Takes a list, an array, or a PyTorch tensor on any device."""
    import numpy
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        if "bfloat16" in str(values.dtype):
            values = values.float()
        values = values.numpy()
    array = numpy.asarray(values, order="C")
    if array.dtype.kind not in "biuf":
        raise TypeError(f"expected real numbers, and got {array.dtype}")
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder())


def as_floats(values: Any) -> Any:
    array = as_array(values)
    return array if array.dtype == "float32" else array.astype("float64", copy=False)


def as_pixels(image: Any, axes: str) -> Any:
    """Returns bytes as height by width by channels. A batch of images becomes one grid of them."""
    import numpy
    array, axes = as_array(image), axes.upper()
    if sorted(axes) not in (sorted(known) for known in ("HW", "HWC", "NHW", "NHWC")):
        raise ValueError(f"dataformats is {axes!r}, and not a form such as CHW, HWC, HW or NCHW")
    if array.ndim != len(axes):
        raise ValueError(f"an image of shape {array.shape} does not fit dataformats={axes!r}")
    if array.dtype != "uint8":
        array = (numpy.nan_to_num(array.astype("float32")).clip(0, 1) * 255).astype("uint8")
    for axis in "NC":
        if axis not in axes:
            array, axes = array[None], axis + axes
    array = array.transpose([axes.index(axis) for axis in "NHWC"])
    count, height, width, channels = array.shape
    columns = min(max(count, 1), _IMAGES_IN_A_ROW)
    rows = math.ceil(count / columns)
    cells = numpy.zeros((rows * columns, height, width, channels), "uint8")
    cells[:count] = array
    grid = cells.reshape(rows, columns, height, width, channels).swapaxes(1, 2)
    return numpy.ascontiguousarray(grid.reshape(rows * height, columns * width, channels))
