"""Works out how an array's axes lie over an image's, and turns that into the extension's description of a copy."""

import functools
import logging
import math
from typing import Any, Literal, NamedTuple

from . import _glshare
from ._formats import Image

Layout = Literal["hwc", "chw", "nhwc", "nchw"]
Order = Literal["rgb", "bgr"]
ValueRange = tuple[float, float] | Literal["auto"]


class Options(NamedTuple):
    """How the values of an array stand for texels."""

    layout: str | None
    flip: bool
    value_range: ValueRange | None
    order: str


def options_of(layout: Any, flip: Any, value_range: Any, order: Any) -> Options:
    """Checks a call's arguments."""
    if layout not in (None, "hwc", "chw", "nhwc", "nchw"):
        raise ValueError(f'the layout is {layout!r}, and must be "hwc", "chw", "nhwc", "nchw" or None')
    if order not in ("rgb", "bgr"):
        raise ValueError(f'the order is {order!r}, and must be "rgb" or "bgr"')
    if value_range is not None and not (isinstance(value_range, str) and value_range == "auto"):
        try:
            low, high = [] if isinstance(value_range, str) else list(value_range)
            value_range = float(low), float(high)
        except (TypeError, ValueError):
            expected = 'a value_range of two numbers, (low, high), or "auto"'
            raise TypeError(f"expected {expected}, not {value_range!r}") from None
    return Options(layout, bool(flip), value_range, order)


def channel_axes(image: Image) -> dict[str, int]:
    """Where each layout has its channels, in an array that has them and the image's own axes."""
    layered = len(image.shape) == 3
    return {"hwc": len(image.shape), "chw": 0, "nhwc": len(image.shape), "nchw": 1 if layered else 0}


@functools.cache
def _warn_of_two_readings(taken: str) -> None:
    logging.getLogger("glshare").warning(
        'an array fits its texture both as "%s" and as "nchw", and is taken as "%s": pass `layout` to say which it is',
        taken,
        taken,
    )


def _channel_axis(shape: tuple[int, ...], image: Image, layout: str | None) -> int | None:
    """Which axis has the channels, if one has. Axes of length 1 may come before all the others."""
    size, axes = image.shape, channel_axes(image)

    def fits(name: str, shape: tuple[int, ...]) -> bool:
        axis = axes[name]
        is_channels = len(shape) == len(size) + 1 and 1 <= shape[axis] <= image.channels
        return is_channels and shape[:axis] + shape[axis + 1 :] == size

    allowed = [layout] if layout else ["hwc", "chw", "nchw"][: len(size)]
    for skipped in range(len(shape)):
        rest = shape[skipped:]
        if rest == size:
            return None
        fitting = [name for name in allowed if fits(name, rest)]
        if fitting[:2] == ["hwc", "chw"] and rest[0] > 1:
            raise ValueError(f'a shape of {shape} fits both ways: pass layout="hwc" or layout="chw"')
        if "nchw" in fitting[1:] and rest[1] > 1:
            _warn_of_two_readings(fitting[0])
        if fitting:
            return skipped + axes[fitting[0]]
        if shape[skipped] != 1:
            break
    sides = [str(side) for side in size]
    forms = [", ".join([*sides[: axes[name]], "C", *sides[axes[name] :]]) for name in allowed]
    raise ValueError(
        f"expected a shape of ({') or ('.join([', '.join(sides), *forms])}) with C from 1 to {image.channels}, "
        f"for a {image.width}x{image.height} {image.format} texture, not {shape}"
    )


def _strides_in_items(shape: tuple[int, ...], strides: tuple[int, ...] | None, item: int, dtype: str) -> list[int]:
    if strides is None:
        return [math.prod(shape[index + 1 :]) for index in range(len(shape))]
    if any(stride % item and length > 1 for stride, length in zip(strides, shape, strict=True)):
        raise ValueError(f"the strides {strides} are not whole items of {dtype}")
    return [stride // item for stride in strides]


def is_dense(shape: tuple[int, ...], strides: tuple[int, ...] | None, item: int) -> bool:
    """Whether the items follow one another with no gaps, the last axis fastest."""
    dense = (math.prod(shape[index + 1 :]) * item for index in range(len(shape)))
    return strides is None or 0 in shape or all(n == 1 or a == b for n, a, b in zip(shape, strides, dense, strict=True))


# A program copies the same few kinds of array in every frame, so this is worked out once for each.
@functools.lru_cache(maxsize=256)
def fit(
    shape: tuple[int, ...],
    strides: tuple[int, ...] | None,
    dtype: str,
    within: tuple[int, int] | None,
    image: Image,
    options: Options,
    to_gl: bool,
) -> _glshare.Copy:
    """Describes a copy between an image and an array, which the first four arguments describe as `Array` does."""
    item = _glshare.ELEMENTS.get(dtype)
    if item is None:
        advice = 'convert it with `.astype("float32")`, or PyTorch\'s `.float()`' if to_gl else "make `out` as one"
        raise TypeError(f"expected an array of one of {', '.join(_glshare.ELEMENTS)}, not of {dtype}: {advice}")
    if options.value_range == "auto" and not to_gl:
        raise ValueError('value_range="auto" is only for writing: give the two values that stand for 0 and 1')
    # The extension refuses this too, but not as a TypeError or with advice in Python's terms.
    if options.value_range is None and image.is_normalised and item >= 4 and "int" in dtype:
        raise TypeError(
            f"{dtype} has no usual range for a texture of {image.format}: pass one, such as value_range=(0, 255), or "
            "use an array of uint8, uint16 or floats"
        )
    axis, steps = _channel_axis(shape, image, options.layout), _strides_in_items(shape, strides, item, dtype)

    if within is None:
        reaches = [step * (length - 1) for step, length in zip(steps, shape, strict=True)]
        offset = -sum(reach for reach in reaches if reach < 0)
        bytes_before, nbytes = offset * item, (sum(map(abs, reaches)) + 1) * item
    elif within[0] % item:
        raise ValueError(f"the offset {within[0]} is not aligned for {dtype}")
    else:
        bytes_before, offset, nbytes = 0, within[0] // item, within[1]

    channels, channel_step = (1, 0) if axis is None else (shape[axis], steps.pop(axis))
    steps = [steps[-1], steps[-2], steps[-3] if len(image.shape) > 2 else 0, channel_step]
    fixed = options.value_range if isinstance(options.value_range, tuple) else None
    how = options.flip, fixed, options.value_range == "auto", options.order == "bgr" and channels > 1
    return _glshare.Copy.of_image(to_gl, dtype, (bytes_before, nbytes), (image.desc[2], channels, steps, offset), how)
