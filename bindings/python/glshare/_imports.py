"""The public class for a frame that something else allocated, such as a camera, a decoder or another process."""

import contextlib
from collections.abc import Sequence
from typing import Any

from . import _glshare
from ._arrays import address_of
from ._names import count, sides
from ._objects import _Mappable
from ._processes import need_linux
from ._streams import OpenDevice
from ._views import Mode, View


class ImportedFrame(_Mappable):
    """A frame in a dma-buf or in host memory, which GL samples as textures and the device maps as bytes.

    Make one with `Device.import_frame`, and use it for every frame in that memory: call `finish`, let the producer
    write, and call `refresh`.
    """

    @property
    def gl_names(self) -> tuple[int, ...]:
        """A 2D texture for each plane, which samples as RGBA, R or RG whatever the order of its bytes."""
        return tuple(_glshare.imported_frame(self._live())[0])

    @property
    def planes(self) -> tuple[tuple[int, int], ...]:
        """Where each plane is in a view: the offset of its first row, and the pitch of its rows, in bytes."""
        return tuple(_glshare.imported_frame(self._live())[1])

    def refresh(self) -> None:
        """Says that the producer has finished writing a new frame. A side that has a copy of it gets a new one."""
        self._live().refresh()

    def finish(self) -> None:
        """Waits until GL and the device have done all that is queued, so that the producer may write again."""
        self._live().finish()

    def map(self, mode: Mode = "r", *, stream: Any = None) -> contextlib.AbstractContextManager[View]:
        """Hands the frame's bytes to the device for a `with` block. See `Buffer.map`."""
        return self._map_whole(mode, stream)


def import_frame(
    device: OpenDevice, source: Any, size: Sequence[int], fourcc: str, planes: Any, modifier: int | None
) -> ImportedFrame:
    need_linux("importing a frame")
    if not all(isinstance(plane, Sequence) and len(plane) == 2 for plane in planes or ()):
        raise TypeError(f"expected planes such as [(offset, pitch)], not {planes!r}")
    places = [(count(offset, "an offset"), count(pitch, "a pitch")) for offset, pitch in planes or ()]
    modifier = None if modifier is None else count(modifier, "the modifier", 2**64 - 1)
    desc = fourcc, sides(size, "2d")[:2], places, modifier
    files = source if isinstance(source, list | tuple) else [source]
    if all(isinstance(file, int) or hasattr(file, "fileno") for file in files):
        fds = [count(file if isinstance(file, int) else file.fileno(), "a descriptor", 2**31 - 1) for file in files]
        return ImportedFrame(_glshare.import_files(device.native, desc, fds), device)
    try:
        view = memoryview(source)
    except (TypeError, ValueError):
        expected = "a file descriptor, or host memory such as a NumPy array or an mmap"
        raise TypeError(f"expected {expected}, not {type(source).__name__}") from None
    if not view.c_contiguous:
        raise ValueError("the memory has gaps: pass all of it, and give the rows' pitch in `planes`")
    memory = address_of(view), view.nbytes, view.readonly
    return ImportedFrame(_glshare.import_memory(device.native, desc, memory, view), device)
