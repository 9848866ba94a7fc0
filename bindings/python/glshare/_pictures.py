"""Reads an array's shape as one picture or as a batch, and arranges a batch in a grid."""

import math
from typing import NamedTuple

# The numbers of channels that make an axis look like the channel axis.
_USUAL_CHANNELS = (1, 3, 4)


class Pictures(NamedTuple):
    number: int
    width: int
    height: int
    channels: int

    def grid(self) -> tuple[int, int]:
        """The columns and rows of a grid that is about square."""
        rows = min(max(round(math.sqrt(self.number * self.width / self.height)), 1), self.number)
        columns = -(-self.number // rows)
        return columns, -(-self.number // columns)

    def gap(self) -> int:
        """The pixels between two pictures."""
        return max(1, min(self.width, self.height) // 32)

    def extent(self) -> tuple[int, int]:
        """The grid's width and height in pixels."""
        (columns, rows), gap = self.grid(), self.gap()
        return columns * (self.width + gap) - gap, rows * (self.height + gap) - gap


def read_shape(shape: tuple[int, ...], layout: str | None) -> tuple[Pictures, str | None]:
    """What an array of this shape shows, and the layout that it has if it has a channel axis."""
    rest = shape
    while len(rest) > 4 and rest[0] == 1:
        rest = rest[1:]
    if len(rest) in (3, 4):
        if layout is None and rest[-1] in _USUAL_CHANNELS:
            layout = "nhwc"
        elif layout is None and (len(rest) == 4 or rest[0] in _USUAL_CHANNELS):
            layout = "nchw"
    layout = None if layout is None or len(rest) == 2 else "n" + layout.removeprefix("n")
    if len(rest) in (2, 3, 4):
        axes = layout or "nhw"
        lengths = {"n": 1, "c": 1, **dict(zip(reversed(axes), reversed(rest), strict=False))}
        pictures = Pictures(lengths["n"], lengths["w"], lengths["h"], lengths["c"])
        if pictures.channels <= 4 and 0 not in pictures:
            return pictures, layout
    raise ValueError(
        "expected a picture of the shape (H, W), (H, W, C) or (C, H, W), or a batch of them, with C from 1 to 4, "
        f"not {shape}"
    )
