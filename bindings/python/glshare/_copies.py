"""The description of a copy, which `_arrays` makes and the extension module carries out."""

from typing import NamedTuple


class Copy(NamedTuple):
    """A copy to or from an image. The offset and the strides (texel, row, layer, channel) count items."""

    to_image: bool
    start: int
    nbytes: int
    offset: int
    dtype: str
    home: str
    channels: int
    strides: list[int]
    flip: bool
    value_range: tuple[float, float] | None
    keep: object
