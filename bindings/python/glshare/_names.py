"""Reads GL names, targets, sizes and GPUs from arguments, which may be plain values or other libraries' objects."""

import ctypes
import operator
import re
import sys
from collections.abc import Sequence, Sized
from typing import Any, Literal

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
# GL numbers each kind of object separately, so a framebuffer's name is likely to be some texture's too. A name is
# therefore taken only from these classes, which are known to hold that kind, and from the attribute that is given here.
_HOLDERS = {
    "texture": {
        "glshare.Texture": "gl_name",
        **{f"moderngl.{name}": "glo" for name in ["Texture", *_MODERNGL_TARGETS]},
        "pyglet.Texture": "id",
        "pyglet.Texture3D": "id",
        "pyglet.TextureArray": "id",
        "pyglet.Renderbuffer": "id",
    },
    "buffer": {"glshare.Buffer": "gl_name", "moderngl.Buffer": "glo", "pyglet.BufferObject": "id"},
}
_ADVICE = {
    "moderngl.Framebuffer": "its `color_attachments[0]` or `depth_attachment`",
    "pyglet.Framebuffer": "the texture that is attached to it",
    "moderngl.VertexArray": "one of the buffers that it was made from",
    "pyglet.ImageData": "its `get_texture()`",
}


def count(value: Any, what: str, most: int = sys.maxsize) -> int:
    """Checks a whole number that cannot be negative."""
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{what} must be a whole number, not {value!r}") from None
    if not 0 <= number <= most:
        raise ValueError(f"{what} is {number}, which is out of range")
    return number


def _classes(thing: Any) -> list[str]:
    """The object's class and its bases, each as its package and its name."""
    return [f"{each.__module__.partition('.')[0]}.{each.__name__}" for each in type(thing).__mro__]


def gl_name_of(thing: Any, kind: Literal["texture", "buffer"]) -> int:
    """The GL name in a number, a ctypes number, or an object of moderngl, pyglet or glshare that is of this kind."""
    classes = _classes(thing)
    attribute = next(filter(None, map(_HOLDERS[kind].get, classes)), None)
    name = thing if attribute is None else getattr(thing, attribute)
    name = name.value if isinstance(name, ctypes._SimpleCData) else name
    if not hasattr(name, "__index__") or isinstance(name, bool):
        advice = next(filter(None, map(_ADVICE.get, classes)), f"the {kind}'s name as a number")
        raise TypeError(
            f"expected a GL name, or a {kind} of moderngl or pyglet, not {type(thing).__name__}: pass {advice}"
        )
    return count(name, "the GL name", 2**32 - 1)


def target_of(thing: Any, target: str | int | None) -> str:
    """The name of the target that is given, or else of the object's own."""
    if target is None:
        classes = _classes(thing)
        if "glshare.Texture" in classes:
            return str(thing._image.target)
        if "pyglet.Renderbuffer" in classes:
            return "renderbuffer"
        known = [name.removeprefix("moderngl.") for name in classes if name.startswith("moderngl.")]
        if known:
            return _MODERNGL_TARGETS.get(known[0], "2d_multisample" if getattr(thing, "samples", 0) else "2d")
        target = getattr(thing, "target", "2d")
    return target if isinstance(target, str) else _TARGETS.get(count(target, "the target"), hex(target))


def sides(size: Sequence[int], target: str) -> list[int]:
    """Checks a size for this target, and completes it to a width, a height and a depth."""
    length = 3 if target in ("3d", "2d_array") else 2
    if not isinstance(size, Sized):
        raise TypeError(f"expected a size such as (width, height), not {size!r}")
    if len(size) != length:
        raise ValueError(f"a {target} texture's size has {length} numbers, width first, not {tuple(size)}")
    return [*(count(side, "a side", 2**32 - 1) for side in size), 6 if target == "cube_map" else 1][:3]


def gpu_index(gpu: Any) -> int | None:
    """CUDA's number for a GPU, from a number, a name such as "cuda:1", or a device of PyTorch, CuPy or JAX.

    It is None if no particular GPU is named.
    """
    package = type(gpu).__module__.partition(".")[0]
    if package == "cupy":
        gpu = getattr(gpu, "id", gpu)
    elif package in ("jax", "jaxlib") and getattr(gpu, "platform", None) == "gpu":
        gpu = gpu.local_hardware_id
    elif isinstance(gpu, str) or (package, type(gpu).__name__) == ("torch", "device"):
        found = re.fullmatch(r"cuda(?::(\d+))?", str(gpu))
        if found is None:
            raise ValueError(f'"{gpu}" is no CUDA GPU: name one as "cuda:0", or use glshare.Host for the CPU')
        gpu = found[1] and int(found[1])
    if gpu is None:
        return None
    if not hasattr(gpu, "__index__"):
        raise TypeError(f"expected a GPU's number, or a CUDA device of PyTorch, CuPy or JAX, not {gpu!r}")
    if not 0 <= gpu < 2**31:
        raise ValueError(f"there is no GPU {gpu}")
    return operator.index(gpu)
