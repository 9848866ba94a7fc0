"""Converts between the names of GL formats and the element types of DLPack and the array interface."""

import functools
import re
import sys
from typing import Any, NamedTuple

# DLPack's codes for the kinds of number.
_KINDS = {"int": 0, "uint": 1, "float": 2, "bfloat": 4, "complex": 5, "bool": 6}


class Image(NamedTuple):
    target: str
    format: str
    width: int
    height: int
    # The shape of an array of the image's texels, without the channel axis.
    shape: tuple[int, ...]
    channels: int
    # How a channel is stored.
    dtype: str


def image_of(desc: tuple[str, str, list[int]]) -> Image:
    return _image(desc[0], desc[1], *desc[2])


@functools.lru_cache(maxsize=64)
def _image(target: str, name: str, width: int, height: int, depth: int) -> Image:
    colours, bits, kind = re.findall(r"([rgba]+)(\d+)(\w*)", name.replace("srgb8_alpha8", "rgba8"))[0]
    shape = (depth, height, width) if target in ("3d", "2d_array", "cube_map") else (height, width)
    return Image(target, name, width, height, shape, len(colours), {"f": "float", "i": "int"}.get(kind, "uint") + bits)


def dlpack_type_name(dtype: tuple[int, int, int]) -> str:
    code, bits, lanes = dtype
    kind = next((name for name, known in _KINDS.items() if known == code), f"DLPack's type {code} of ")
    return f"{kind}{bits}" if lanes == 1 else f"{kind}{bits}x{lanes}"


def typestr_name(typestr: str) -> str:
    """Converts the array interface's form of a type, such as "<f4", to a name such as "float32"."""
    kind = {"u": "uint", "i": "int", "f": "float"}.get(typestr[1])
    native = typestr[0] in "|=" + ("<" if sys.byteorder == "little" else ">")
    return f"{kind}{8 * int(typestr[2:])}" if kind and native else typestr


def dlpack_type(dtype: Any) -> tuple[int, int, int]:
    """DLPack's type for a name such as "float32", or for a dtype of NumPy, CuPy or PyTorch."""
    name = getattr(dtype, "__name__", None) or str(dtype).removeprefix("torch.")
    found = re.fullmatch(r"(u?int)(8|16|32|64)|(float)(16|32|64)|(bfloat)(16)|(complex)(64|128)", name)
    if found is None:
        raise TypeError(f'expected a dtype such as "uint8", "int32" or "float32", not {dtype!r}')
    kind, bits = filter(None, found.groups())
    return _KINDS[kind], int(bits), 1
