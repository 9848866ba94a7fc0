"""The public classes for a headless GL context and for the devices, which make all other objects."""

import threading
from collections.abc import Sequence
from typing import Any, Literal

from . import _glshare, _streams
from ._names import gl_name_of, sides, target_of
from ._objects import Buffer, Texture
from ._rings import DeviceReceiver, DeviceSender, GlReceiver, GlSender

Route = Literal["auto", "zero_copy", "registered", "external", "staged"]

# Holds a reference to the `Headless` that each thread last made current, so that it is not collected while in use.
_thread = threading.local()


class Headless:
    """A core-profile EGL context that needs no display, on an NVIDIA GPU if there is one.

    The new context is made current. It lives until this object and everything made on it are collected. Its thread also
    keeps it alive until another `Headless` is made current there.
    """

    def __init__(self) -> None:
        self._context = _glshare.Headless()
        _thread.current = self

    @property
    def renderer(self) -> str:
        """GL_RENDERER."""
        return self._context.renderer()

    def make_current(self) -> None:
        """Makes this context current on this thread. Another thread that has it current must first let go, or end."""
        self._context.set_current(True)
        _thread.current = self

    def make_not_current(self) -> None:
        """Lets go of this context if it is current on this thread, so that another thread can take it."""
        self._context.set_current(False)
        if getattr(_thread, "current", None) is self:
            _thread.current = None

    def proc_address(self, name: str) -> int:
        """The address of a GL function, for a loader."""
        return self._context.proc_address(name)


class Device:
    """A compute device paired with the current GL context. Make a `Cuda`, an `OpenCl` or a `Host`.

    The device and its objects must stay on this thread, and need that context to be current. `route` is "auto" for the
    best route that works, "zero_copy" for an error where frames would be copied, or the name of one route.
    """

    def __init__(self, api: str, native: int | None, route: Route) -> None:
        if api not in ("cuda", "opencl", "host") or type(self) is Device:
            raise TypeError("make a glshare.Cuda, glshare.OpenCl or glshare.Host")
        self._device = _glshare.Device(api, native, route)
        self._device_id = _streams.DeviceId(api, self._device.native)

    @property
    def name(self) -> str:
        """The name of the GPU or processor."""
        return self._device.name

    def texture(self, size: Sequence[int], format: str = "rgba8", *, target: str | int = "2d") -> Texture:
        """Makes a zeroed texture of (width, height), and for "3d" and "2d_array" a depth.

        `format` is GL's sized internal format in lower case, such as "r8", "rgba16f" or "rg32ui".
        """
        target = target_of(None, target)
        return Texture(
            self._device.create_texture((target, format, sides(size, target))), self._device_id, self._device
        )

    def register_texture(self, texture: Any, target: str | int | None = None) -> Texture:
        """Shares your own texture or renderbuffer: a GL name, or a moderngl or pyglet object, which this then keeps.

        `target` is GL's constant or "2d", "rectangle", "3d", "2d_array", "cube_map", "renderbuffer" or
        "2d_multisample". It defaults to the object's own, or to "2d". Close the result before you delete the texture
        or give it new storage.
        """
        shared = self._device.register_texture(gl_name_of(texture), target_of(texture, target))
        return Texture(shared, self._device_id, (self._device, texture))

    def buffer(self, nbytes: int) -> Buffer:
        """Makes a zeroed buffer."""
        if nbytes < 0:
            raise ValueError(f"a buffer cannot have {nbytes} bytes")
        return Buffer(self._device.create_buffer(nbytes), self._device_id, self._device)

    def register_buffer(self, buffer: Any) -> Buffer:
        """Shares your own buffer: a GL name, or a moderngl or pyglet object. See `register_texture` for the rules."""
        return Buffer(self._device.register_buffer(gl_name_of(buffer)), self._device_id, (self._device, buffer))

    def ring_to_gl(
        self, size: Sequence[int], format: str = "rgba8", *, depth: int = 4, latest: bool = False, stream: Any = None
    ) -> tuple[DeviceSender, GlReceiver]:
        """Makes a ring of `depth` 2D textures that the device fills and GL draws, each at its own pace.

        The receiver gets every frame in order, or with `latest` the newest that is complete. The device's end works
        on `stream`, by default PyTorch's or CuPy's current one, and is fastest with arrays that are on it too.
        """
        sender, receiver, shared = self._ring(size, format, depth, latest, True, stream)
        return DeviceSender(sender, *shared), GlReceiver(receiver, *shared)

    def ring_from_gl(
        self, size: Sequence[int], format: str = "rgba8", *, depth: int = 4, latest: bool = False, stream: Any = None
    ) -> tuple[GlSender, DeviceReceiver]:
        """Makes a ring that GL renders into and the device reads. See `ring_to_gl`."""
        sender, receiver, shared = self._ring(size, format, depth, latest, False, stream)
        return GlSender(sender, *shared), DeviceReceiver(receiver, *shared)

    def _ring(
        self, size: Sequence[int], texture_format: str, depth: int, latest: bool, to_gl: bool, stream: Any
    ) -> tuple[_glshare.End, _glshare.End, tuple[_streams.DeviceId, str, int, object]]:
        stream = _streams.current(self._device_id) if stream is None else stream
        handle = _streams.handle(self._device_id, stream)
        ends = self._device.ring(("2d", texture_format, sides(size, "2d")), max(depth, 0), latest, to_gl, handle)
        return *ends, (self._device_id, texture_format, handle, (self._device, stream))

    def __repr__(self) -> str:
        return f'<{type(self).__name__} on "{self.name}", GL on "{self._device.renderer}">'


class Cuda(Device):
    """CUDA, in the primary context that PyTorch and CuPy use: of GPU `index`, or by default of GL's GPU."""

    def __init__(self, index: int | None = None, *, route: Route = "auto") -> None:
        if index is not None and index < 0:
            raise ValueError(f"there is no GPU {index}")
        super().__init__("cuda", index, route)

    @property
    def index(self) -> int:
        """CUDA's number for the GPU, as in `torch.device("cuda", index)`."""
        return self._device_id.native


class OpenCl(Device):
    """OpenCL, in the context of an in-order `pyopencl.CommandQueue`. pyopencl needs no GL support."""

    def __init__(self, queue: Any, *, route: Route = "auto") -> None:
        super().__init__("opencl", _streams.queue_handle(queue), route)


class Host(Device):
    """The CPU. It works with any GL, and with arrays in host memory."""

    def __init__(self, *, route: Route = "auto") -> None:
        super().__init__("host", None, route)
