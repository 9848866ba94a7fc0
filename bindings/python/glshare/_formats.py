"""Describes images and linear arrays, and converts between the names of GL formats and of element types."""

import functools
import math
import operator
import re
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

# DLPack's codes for the kinds of number, and the array interface's.
_KINDS = {"int": 0, "uint": 1, "float": 2, "bfloat": 4, "complex": 5, "bool": 6}
_LETTERS = {"int": "i", "uint": "u", "float": "f", "complex": "c", "bool": "b"}
_BYTE_ORDER = "<" if sys.byteorder == "little" else ">"

# The extension's form of an image: a target, a format, a width, height and depth, and a number of mip levels.
Desc = tuple[str, str, list[int], int]


class Image(NamedTuple):
    target: str
    format: str
    width: int
    height: int
    levels: int
    # The shape of an array of the image's texels, without the channel axis.
    shape: tuple[int, ...]
    channels: int
    # How a channel is stored.
    dtype: str

    @property
    def holds_integers(self) -> bool:
        return self.format.endswith("i")

    @property
    def is_normalised(self) -> bool:
        return not self.format.endswith(("i", "f"))

    @property
    def desc(self) -> Desc:
        return self.target, self.format, [*self.shape[::-1], 1][:3], self.levels


class Linear(NamedTuple):
    """A dense array in a buffer, which starts `offset` bytes in."""

    shape: tuple[int, ...]
    dtype: str
    offset: int = 0

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * item_size(self.dtype)


def image_of(desc: Desc) -> Image:
    """Describes an image whose format the extension has accepted."""
    return _image(desc[0], desc[1], *desc[2], desc[3])


@functools.lru_cache(maxsize=64)
def _image(target: str, name: str, width: int, height: int, depth: int, levels: int) -> Image:
    colours, bits, kind = re.findall(r"([rgba]+)(\d+)(\w*)", name.replace("srgb8_alpha8", "rgba8"))[0]
    shape = (depth, height, width) if target in ("3d", "2d_array", "cube_map") else (height, width)
    dtype = {"f": "float", "i": "int"}.get(kind, "uint") + bits
    return Image(target, name, width, height, levels, shape, len(colours), dtype)


def linear_of(dtype: Any, shape: int | Sequence[int], offset: int, room: int | None) -> Linear:
    """Checks a type and a shape. If `room` gives the bytes that there are, one length may be -1 to take them all."""
    lengths = tuple(
        map(operator.index, [shape] if isinstance(shape, int) or not isinstance(shape, Sequence) else shape)
    )
    return _linear(type_name(dtype), lengths, offset, room)


@functools.lru_cache(maxsize=256)
def _linear(name: str, shape: tuple[int, ...], offset: int, room: int | None) -> Linear:
    lengths = list(shape)
    known = math.prod(length for length in lengths if length != -1) * item_size(name)
    if room is not None and lengths.count(-1) == 1 and known > 0:
        lengths[lengths.index(-1)] = room // known
    linear = Linear(tuple(lengths), name, offset)
    if min(lengths, default=1) < 1 or linear.nbytes > (sys.maxsize if room is None else room):
        where = "a buffer" if room is None else f"the buffer's {room} bytes" + f" from byte {offset} on" * (offset > 0)
        raise ValueError(f"a shape of {shape} of {name} does not fit {where}")
    if offset % item_size(name):
        raise ValueError(f"the offset {offset} is not aligned for {name}: it counts bytes")
    return linear


def type_name(dtype: Any) -> str:
    """The name, such as "float32", of a dtype of NumPy, CuPy, JAX or PyTorch, or of a name."""
    name = dtype if isinstance(dtype, str) else getattr(dtype, "__name__", None) or str(dtype).removeprefix("torch.")
    if dlpack_type(name) is None:
        raise TypeError(f'expected a dtype such as "uint8", "int32" or "float32", not {dtype!r}')
    return name


@functools.lru_cache(maxsize=64)
def dlpack_type(name: str) -> tuple[int, int, int] | None:
    """DLPack's type with this name, if it has one."""
    found = re.fullmatch(r"(u?int)(8|16|32|64)|(float)(16|32|64)|(bfloat)(16)|(complex)(64|128)|(bool)", name)
    if found is None:
        return None
    kind, bits = [*filter(None, found.groups()), "8"][:2]
    return _KINDS[kind], int(bits), 1


@functools.lru_cache(maxsize=64)
def item_size(name: str) -> int:
    """The size in bytes of a type that `type_name` has accepted."""
    return (dlpack_type(name) or (0, 0, 0))[1] // 8


@functools.lru_cache(maxsize=64)
def dlpack_type_name(dtype: tuple[int, int, int]) -> str:
    code, bits, lanes = dtype
    kind = next((name for name, known in _KINDS.items() if known == code), f"DLPack's type {code} of ")
    return (kind if (kind, bits) == ("bool", 8) else f"{kind}{bits}") + f"x{lanes}" * (lanes != 1)


@functools.lru_cache(maxsize=64)
def typestr_name(typestr: str) -> str:
    """Converts the array interface's form of a type, such as "<f4", to a name such as "float32"."""
    kind = next((name for name, letter in _LETTERS.items() if letter == typestr[1]), None)
    if kind is None or typestr[0] not in "|=" + _BYTE_ORDER:
        return typestr
    return dlpack_type_name((_KINDS[kind], 8 * int(typestr[2:]), 1))


def typestr_of(name: str) -> str | None:
    """The array interface's form of a type, if it has one."""
    letter = _LETTERS.get(name.rstrip("0123456789"))
    return letter and f"{'|' if item_size(name) == 1 else _BYTE_ORDER}{letter}{item_size(name)}"
