"""Reads GL names, targets and sizes from arguments, which may be plain values or other libraries' objects."""

import operator
from collections.abc import Sequence, Sized
from typing import Any

_TARGETS = {
    0x0DE1: "2d",
    0x84F5: "rectangle",
    0x806F: "3d",
    0x8C1A: "2d_array",
    0x8513: "cube_map",
    0x8D41: "renderbuffer",
    0x9100: "2d_multisample",
}
_MODERNGL_TARGETS = {
    "Texture3D": "3d",
    "TextureArray": "2d_array",
    "TextureCube": "cube_map",
    "Renderbuffer": "renderbuffer",
}


def _unsigned(value: Any, what: str) -> int:
    number = operator.index(value)
    if not 0 <= number < 2**32:
        raise ValueError(f"{what} is {number}, which is out of range")
    return number


def gl_name_of(thing: Any) -> int:
    """The GL name in a number, a ctypes number, a moderngl object or a pyglet object."""
    name = getattr(thing, "glo", getattr(thing, "id", thing))
    try:
        return _unsigned(getattr(name, "value", name), "the GL name")
    except TypeError:
        raise TypeError(f"expected a GL name, or a moderngl or pyglet object, not {type(thing).__name__}") from None


def target_of(thing: Any, target: str | int | None) -> str:
    if target is None and hasattr(thing, "glo"):
        plain = "2d_multisample" if getattr(thing, "samples", 0) else "2d"
        return _MODERNGL_TARGETS.get(type(thing).__name__, plain)
    target = getattr(thing, "target", "2d") if target is None else target
    return target if isinstance(target, str) else _TARGETS.get(target, hex(target))


def sides(size: Sequence[int], target: str) -> list[int]:
    """Checks a size for this target, and completes it to a width, a height and a depth."""
    count = 3 if target in ("3d", "2d_array") else 2
    if not isinstance(size, Sized):
        raise TypeError(f"expected a size such as (width, height), not {size!r}")
    if len(size) != count:
        raise ValueError(f"a {target} texture's size has {count} numbers, width first, not {tuple(size)}")
    return [*(_unsigned(side, "a side") for side in size), 6 if target == "cube_map" else 1][:3]
