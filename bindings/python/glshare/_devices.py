"""The public classes for the devices, which make all other objects and hand any number of them over at once."""

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from . import _glshare, _streams
from ._frames import Buffers, Frame, Sizes, frame_of
from ._imports import ImportedFrame, import_frame
from ._layouts import Layout, Order, ValueRange
from ._links import Link, LocalLink, Sizing
from ._names import count, gl_name_of, gpu_index, sides, target_of
from ._objects import ALL_LEVELS, Buffer, Texture, read_all, write_all
from ._ping_pong import PingPong
from ._rings import DeviceReceiver, DeviceSender, GlReceiver, GlSender
from ._views import MapOfMany, Mode, View, wanted_by

Route = Literal["auto", "zero_copy", "registered", "external", "staged"]


class Device:
    """A compute device paired with the current GL context. Make a `Cuda`, an `OpenCl` or a `Host`.

    The device and its objects work on any thread on which that context, or one that shares with it, is current. `route`
    is "auto" for the best route that works, "zero_copy" for an error where frames would be copied, or the name of one
    route.
    """

    def __init__(self, api: str, native: int | None, route: Route) -> None:
        if api not in ("cuda", "opencl", "host") or type(self) is Device:
            raise TypeError("make a glshare.Cuda, glshare.OpenCl or glshare.Host")
        device = _glshare.Device(api, native, route)
        self._open = _streams.OpenDevice(_streams.DeviceId(api, device.native), device, None)

    @property
    def name(self) -> str:
        """The name of the GPU or processor."""
        return self._open.native.name

    def texture(
        self, size: Sequence[int], format: str = "rgba8", *, target: str | int = "2d", mipmaps: bool = False
    ) -> Texture:
        """Makes a zeroed texture of (width, height), and for "3d" and "2d_array" a depth.

        `format` is GL's sized internal format in lower case, such as "r8", "rgba16f" or "rg32ui". With `mipmaps` it has
        every mip level.
        """
        target = target_of(None, target)
        desc = target, format, sides(size, target), ALL_LEVELS if mipmaps else 1
        return Texture(self._open.native.create_texture(desc), self._open)

    def register_texture(self, texture: Any, target: str | int | None = None) -> Texture:
        """Shares your own texture or renderbuffer: a GL name, or a moderngl or pyglet object, which this then keeps.

        `target` is GL's constant or "2d", "rectangle", "3d", "2d_array", "cube_map", "renderbuffer" or
        "2d_multisample". It defaults to the object's own, or to "2d". Close the result before you delete the texture
        or give it new storage.
        """
        shared = self._open.native.register_texture(gl_name_of(texture, "texture"), target_of(texture, target))
        return Texture(shared, self._open, texture)

    def buffer(self, nbytes: int) -> Buffer:
        """Makes a zeroed buffer."""
        return Buffer(self._open.native.create_buffer(count(nbytes, "the number of bytes")), self._open)

    def register_buffer(self, buffer: Any) -> Buffer:
        """Shares your own buffer: a GL name, or a moderngl or pyglet object. See `register_texture` for the rules."""
        return Buffer(self._open.native.register_buffer(gl_name_of(buffer, "buffer")), self._open, buffer)

    def import_frame(
        self,
        source: Any,
        size: Sequence[int],
        format: Literal["rgba", "rgbx", "bgra", "bgrx", "r8", "rg8", "nv12"] = "rgba",
        *,
        planes: Sequence[tuple[int, int]] | None = None,
        modifier: int | None = None,
    ) -> ImportedFrame:
        """Shares a frame that something else allocated, in place where the drivers can.

        `source` is host memory with the buffer protocol, or the descriptor of a dma-buf or a memfd, or a list with a
        dma-buf for each plane. Descriptors stay yours to close. `planes` gives each plane's offset and pitch in bytes,
        unless they are tightly packed. `modifier` is a dma-buf's DRM format modifier, which is 0 for a linear one.
        """
        return import_frame(self._open, source, size, format, planes, modifier)

    def map(
        self, *objects: Any, mode: Mode = "rw", stream: Any = None
    ) -> contextlib.AbstractContextManager[tuple[View, ...]]:
        """Hands any number of objects to the device in one round trip, for a `with` block. It gives a view of each.

        An object is mapped whole, in this `mode`. For options of its own, pass `buffer.map("r", dtype=...)` in place of
        `buffer`. In the block, the objects' `write` and `read` cost no further round trip.
        """
        return MapOfMany(self._open, wanted_by(objects, mode, stream), stream)

    def write(
        self,
        arrays: Mapping[Any, Any] | Iterable[tuple[Any, Any]],
        *,
        layout: Layout | None = None,
        flip: bool = False,
        value_range: ValueRange | None = None,
        order: Order = "rgb",
        mipmaps: bool = False,
        stream: Any = None,
    ) -> None:
        """Writes any number of textures and buffers in one round trip. `arrays` has the array for each.

        The options are those of `Texture.write`, and apply to every texture, except that `value_range` leaves textures
        of integers alone. A buffer is written from its start.
        """
        write_all(self._open, arrays, (layout, flip, value_range, order), mipmaps, stream)

    def read(
        self,
        objects: Mapping[Any, Any] | Iterable[Any],
        *,
        layout: Layout | None = None,
        flip: bool = False,
        value_range: tuple[float, float] | None = None,
        order: Order = "rgb",
        stream: Any = None,
    ) -> list[Any]:
        """Reads any number of textures and buffers in one round trip, and returns their arrays.

        `objects` is a dict with each object's `out`, or a list of objects to have the arrays made. See `write` for the
        options.
        """
        return read_all(self._open, objects, (layout, flip, value_range, order), None, stream)

    def ping_pong(
        self,
        size: Sizes | None = None,
        format: str | Sequence[str] = "rgba8",
        *,
        buffers: Buffers = (),
        depth: int = 8,
        burst: int | None = None,
        steps_per_frame: int = 1,
    ) -> PingPong:
        """Makes zeroed frames in rotation. See `ring_to_gl` for what a frame holds.

        A burst of frames costs one round trip, but is computed that many frames ahead of the screen. By default it is
        as many as the loop draws in 2 ms, up to `depth`. `burst` fixes the number. Each frame takes `steps_per_frame`
        calls of the step.
        """
        burst = None if burst is None else count(burst, "the burst")
        settings = count(depth, "the depth"), burst, count(steps_per_frame, "steps_per_frame")
        return PingPong(self._open, frame_of(size, format, buffers), settings)

    def ring_to_gl(
        self,
        size: Sizes | None = None,
        format: str | Sequence[str] = "rgba8",
        *,
        buffers: Buffers = (),
        depth: int = 4,
        latest: bool = False,
        stream: Any = None,
    ) -> tuple[DeviceSender, GlReceiver]:
        """Makes a ring of `depth` frames that the device fills and GL draws, each at its own pace.

        A frame has a 2D texture for each `format`, of one `size` or with a size for each, or none without a size. It
        also has the `buffers`, each of which is given as a number of bytes or as (shape, dtype).

        The receiver gets every frame in order, or with `latest` the newest that is complete. The device's end works
        on `stream`, by default PyTorch's or CuPy's current one, and is fastest with arrays that are on it too.
        """
        sending, receiving = self._ring(frame_of(size, format, buffers), depth, latest, True, stream)
        return DeviceSender(sending), GlReceiver(receiving)

    def ring_from_gl(
        self,
        size: Sizes | None = None,
        format: str | Sequence[str] = "rgba8",
        *,
        buffers: Buffers = (),
        depth: int = 4,
        latest: bool = False,
        stream: Any = None,
    ) -> tuple[GlSender, DeviceReceiver]:
        """Makes a ring that GL renders into and the device reads. See `ring_to_gl`."""
        sending, receiving = self._ring(frame_of(size, format, buffers), depth, latest, False, stream)
        return GlSender(sending), DeviceReceiver(receiving)

    def _ring(self, frame: Frame, depth: int, latest: bool, to_gl: bool, stream: Any) -> tuple[Link, Link]:
        device, resolved = self._open, _streams.resolve(self._open.id, stream)
        plan = frame.contents(), count(depth, "the depth"), bool(latest)
        sender, receiver = device.native.ring(plan, to_gl, resolved[1])
        sizing = Sizing(frame, receiver if to_gl else sender)
        return LocalLink(sender, sizing, device, resolved), LocalLink(receiver, sizing, device, resolved)

    def __repr__(self) -> str:
        return f'<{type(self).__name__} on "{self.name}", GL on "{self._open.native.renderer}">'


class Cuda(Device):
    """CUDA, in the primary context that PyTorch and CuPy use: by default of GL's GPU.

    `index` chooses a GPU by its number, by a name such as "cuda:1", or by a device such as `tensor.device`.
    """

    def __init__(self, index: Any = None, *, route: Route = "auto") -> None:
        super().__init__("cuda", gpu_index(index), route)

    @property
    def index(self) -> int:
        """CUDA's number for the GPU, as in `torch.device("cuda", index)`."""
        return self._open.id.native


class OpenCl(Device):
    """OpenCL, in the context of an in-order `pyopencl.CommandQueue`. pyopencl needs no GL support."""

    def __init__(self, queue: Any, *, route: Route = "auto") -> None:
        super().__init__("opencl", _streams.queue_handle(queue), route)
        self._open = self._open._replace(queue=queue)


class Host(Device):
    """The CPU. It works with any GL, and with arrays in host memory."""

    def __init__(self, *, route: Route = "auto") -> None:
        super().__init__("host", None, route)
