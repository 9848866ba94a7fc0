"""Finds the planes of a video frame in the arrays that a decoder or a camera gives."""

import math
from typing import Any

from . import _glshare
from ._arrays import Array
from ._copies import Copies, Job
from ._formats import Image
from ._layouts import is_dense

_FORMATS = ("nv12", "nv21", "i420", "p010", "yuyv")


def _plane_shapes(image: Image, name: str) -> list[tuple[int, int]]:
    """The rows of each plane, and the samples in a row."""
    (height, width), (half_height, pairs) = image.shape, (-(-side // 2) for side in image.shape)
    if name == "yuyv":
        return [(height, 4 * pairs)]
    return [(height, width), *([(half_height, pairs)] * 2 if name == "i420" else [(half_height, 2 * pairs)])]


def _pitch(array: Array, rows: int, samples: int) -> int | None:
    """The bytes from row to row, if the array has so many rows of so many samples that follow one another."""
    shape, strides = array.shape, array.strides
    if math.prod(shape) != rows * samples or (len(shape) > 1 and shape[0] != rows):
        return None
    if is_dense(shape, strides, array.item_size):
        return samples * array.item_size
    has_dense_rows = strides is not None and len(shape) > 1 and is_dense(shape[1:], strides[1:], array.item_size)
    return strides[0] if strides and has_dense_rows and strides[0] > 0 else None


def _stacked(array: Array, shapes: list[tuple[int, int]]) -> list[tuple[int, int]] | None:
    """The offset and the pitch of each plane, in one array that has them one after another."""
    item, width = array.item_size, shapes[0][1]
    if is_dense(array.shape, array.strides, item):
        sizes = [rows * samples * item for rows, samples in shapes]
        fits = array.nbytes == sum(sizes) and array.shape[1:2] in ((), (width,))
        return [(sum(sizes[:index]), samples * item) for index, (_, samples) in enumerate(shapes)] if fits else None
    # With gaps between the rows, every plane must have rows of one length.
    pitch = _pitch(array, sum(rows for rows, _ in shapes), width)
    if pitch is None or any(samples != width for _, samples in shapes):
        return None
    return [(0, pitch), (shapes[0][0] * pitch, pitch)]


def job(copies: Copies, image: Image, given: Any, name: str, options: tuple[str, bool, bool]) -> Job:
    """The copy of a frame in the format `name`. The options are the matrix, `full_range` and `flip`."""
    if name not in _FORMATS:
        raise ValueError(f"the format is {name!r}, and must be one of: {', '.join(_FORMATS)}")
    if len(image.shape) > 2:
        raise ValueError(f"a video frame needs a 2D texture, not a {image.target} one")
    shapes = _plane_shapes(image, name)
    arrays = [copies.find_source(each) for each in (given if isinstance(given, list | tuple) else [given])]
    types = ("uint16", "int16") if name == "p010" else ("uint8",)
    if wrong := [array.dtype for array in arrays if array.dtype not in types]:
        raise TypeError(f"{name} has samples of {types[0]}, not of {wrong[0]}")

    places: list[tuple[int, int]] | None = None
    if len(arrays) == len(shapes):
        pitches = [_pitch(array, *shape) or 0 for array, shape in zip(arrays, shapes, strict=True)]
        places = [(0, pitch) for pitch in pitches] if all(pitches) else None
    elif len(arrays) == 1:
        places = _stacked(arrays[0], shapes)
    if places is None:
        raise ValueError(
            f"expected {name} planes of the shapes {', '.join(map(str, shapes))}, with no gaps within a row, or one "
            f"array that has them one after another, not {', '.join(str(array.shape) for array in arrays)}"
        )
    arrays *= len(shapes) // len(arrays)
    homes = {array.home for array in arrays}
    if "host" in homes and len(homes) > 1:
        raise ValueError("a frame's planes must be all on the device or all in host memory")

    planes = []
    for array, (offset, pitch), (rows, samples) in zip(arrays, places, shapes, strict=True):
        start = offset + (array.within or (0, 0))[0]
        planes.append((start, pitch, start + pitch * (rows - 1) + samples * array.item_size))
    copy = _glshare.Copy.of_yuv(name, (image.width, image.height), planes, options)
    return copy, [array.address for array in arrays], "call" if len(homes) > 1 else homes.pop()
