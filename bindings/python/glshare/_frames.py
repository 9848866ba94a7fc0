"""What one frame of a ring or a ping-pong holds: its textures, and then its buffers."""

from collections.abc import Sequence
from types import ModuleType
from typing import Any, NamedTuple, TypeVar

from . import _glshare
from ._copies import Copies, Job, Part
from ._formats import Desc, Image, Linear, image_of, linear_of
from ._layouts import Options
from ._names import count, sides

_T = TypeVar("_T")

# A width and a height for all of a frame's textures, or one for each.
Sizes = Sequence[int] | Sequence[Sequence[int]]
# Each buffer's size in bytes, or its shape and dtype.
Buffers = Sequence[int | tuple[int | Sequence[int], Any]]


class Frame(NamedTuple):
    textures: tuple[Image, ...]
    buffers: tuple[Linear, ...]

    @property
    def parts(self) -> tuple[Part, ...]:
        return self.textures + self.buffers

    @property
    def size(self) -> tuple[int, ...]:
        if not self.textures:
            raise ValueError("the frame has only buffers, so it has no width and height")
        return self.textures[0].shape[::-1]

    def contents(self) -> _glshare.Contents:
        return _glshare.Contents([image.desc for image in self.textures], [buffer.nbytes for buffer in self.buffers])

    def resized(self, size: Sizes | None, buffers: Buffers | None) -> "Frame":
        """The same frame with other sizes. None leaves the textures, or the buffers, as they are."""
        if size is not None and not self.textures:
            raise ValueError("the frame has only buffers: pass their sizes as `buffers`")
        textures = self.textures if size is None else _textures(size, [image.format for image in self.textures])
        return Frame(textures, self.buffers if buffers is None else _buffers(buffers))

    def one_or_all(self, values: Sequence[_T]) -> _T | tuple[_T, ...]:
        """The value for a frame's only object, or a tuple with the value for each of several."""
        return values[0] if len(values) == 1 else tuple(values)

    def _each(self, arrays: Any) -> Sequence[Any]:
        """Undoes `one_or_all`."""
        wanted, is_list = len(self.parts), isinstance(arrays, tuple | list)
        if wanted == 1:
            return arrays if is_list and len(arrays) == 1 else [arrays]
        if not is_list or len(arrays) != wanted:
            found = len(arrays) if is_list else f"one {type(arrays).__name__}"
            raise ValueError(
                f"expected a list of {wanted} arrays, for the frame's textures and then its buffers, not {found}"
            )
        return list(arrays)

    def jobs(self, copies: Copies, arrays: Any, options: Options) -> list[Job]:
        """A copy for each of the frame's objects."""
        pairs, several = zip(self.parts, self._each(arrays), strict=True), len(self.parts) > 1
        return [copies.of_part(part, array, options, among_others=several) for part, array in pairs]

    def destinations(self, copies: Copies, out: Any, layout: str | None, queue: Any) -> Any:
        """The arrays that a read fills: those in `out`, and new ones in place of a module or None."""
        outs = [out] * len(self.parts) if out is None or isinstance(out, ModuleType) else self._each(out)
        pairs = zip(self.parts, outs, strict=True)
        return self.one_or_all([copies.destination(each, part, layout, None, queue) for part, each in pairs])


def frame_of(size: Sizes | None, formats: str | Sequence[str], buffers: Buffers) -> Frame:
    """Reads the arguments that say what a frame holds."""
    frame = Frame(() if size is None else _textures(size, formats), _buffers(buffers))
    if not frame.parts:
        raise ValueError("a frame needs a texture or a buffer: pass `size` or `buffers`")
    return frame


def _textures(size: Any, formats: str | Sequence[str]) -> tuple[Image, ...]:
    has_one_each = isinstance(size, Sequence) and len(size) > 0 and isinstance(size[0], Sequence)
    if isinstance(formats, str):
        formats = [formats] * (len(size) if has_one_each else 1)
    sizes = size if has_one_each else [size] * len(formats)
    if len(sizes) != len(formats):
        raise ValueError(f"there are {len(sizes)} sizes for {len(formats)} formats: give one size, or one for each")
    descs: list[Desc] = [("2d", name, sides(each, "2d"), 1) for each, name in zip(sizes, formats, strict=True)]
    # This refuses a format that does not exist.
    _glshare.Contents(descs, [])
    return tuple(map(image_of, descs))


def _buffers(buffers: Any) -> tuple[Linear, ...]:
    def buffer(given: Any) -> Linear:
        if not isinstance(given, Sequence):
            return linear_of("uint8", count(given, "a buffer's size"), 0, None)
        if len(given) != 2:
            raise TypeError(f"expected a buffer's size in bytes, or its (shape, dtype), not {given!r}")
        return linear_of(given[1], given[0], 0, None)

    if not isinstance(buffers, Sequence):
        raise TypeError(f"expected a list of buffers, such as [1024] or [((100, 3), 'float32')], not {buffers!r}")
    return tuple(map(buffer, buffers))
