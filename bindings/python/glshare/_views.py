"""The view that a device has of a mapped object, and the `with` block that maps any number of objects at once."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from . import _glshare, _streams
from ._arrays import CPU, CUDA
from ._copies import Part
from ._formats import Image, Linear, dlpack_type, typestr_of
from ._streams import LEGACY, DeviceId, OpenDevice
from ._torch import eager

Mode = Literal["r", "w", "rw"]


class View:
    """The device's view of a mapped buffer or texture. It is valid until its `with` block, or its step, ends.

    On `Cuda` a buffer is a tensor, and on `Host` a texture is one too. Pass the view to `torch.from_dlpack`,
    `cupy.from_dlpack` or `numpy.from_dlpack`, or to anything that reads the array interface, such as `cupy.asarray`,
    `numpy.asarray` or a Numba kernel. A tensor that outlives the block keeps the memory alive, but its contents are
    then unspecified, and it must not be written.
    """

    def __init__(self, lent: _glshare.Lent, device_id: DeviceId, part: Part, stream: int) -> None:
        self._lent: _glshare.Lent | None = lent
        self._device_id, self._part, self._stream = device_id, part, stream
        # A consumer of the array interface holds only this view, which must then keep the memory alive.
        self._kept: object = None

    def _live(self) -> _glshare.Lent:
        if self._lent is None:
            raise ValueError("the view's `with` block has ended, or its step has: map the object again")
        return self._lent

    def _linear(self) -> Linear:
        part = self._part
        return Linear((*part.shape, part.channels), part.dtype) if isinstance(part, Image) else part

    @property
    def int_ptr(self) -> int:
        """OpenCL's cl_mem, for `from_int_ptr`; CUDA's device pointer, or a texture's CUarray; or a host address."""
        return self._live().memory()[0] + self._linear().offset

    @property
    def surface(self) -> int:
        """A texture's cudaSurfaceObject_t, for a CUDA kernel on the mapping's stream."""
        return self._live().surface()

    def _why_no_tensor(self) -> str | None:
        if self._device_id.api == "opencl":
            return "OpenCL's memory is not lent by DLPack: pass `int_ptr` to pyopencl's `from_int_ptr`"
        if self._device_id.api == "cuda" and isinstance(self._part, Image):
            return "on CUDA a texture is not linear memory: use `write`, `read` or `surface`"
        return None

    def __dlpack_device__(self) -> tuple[int, int]:
        if why := self._why_no_tensor():
            raise BufferError(why)
        return (CUDA, self._device_id.native) if self._device_id.api == "cuda" else (CPU, 0)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        return self._export(stream, max_version is not None and max_version[0] > 0, dl_device, copy)

    @eager
    def _export(self, stream: int | None, versioned: bool, wanted: tuple[int, int] | None, copy: bool | None) -> Any:
        lent, own = self._live(), self.__dlpack_device__()
        device = own if wanted is None else (int(wanted[0]), int(wanted[1]))
        if device != own and (device != (CPU, 0) or copy is False):
            raise BufferError("a view can be moved only to the CPU, and only by a copy: import it on its own device")
        copy = bool(copy) or device != own
        if own[0] == CUDA and not copy and (stream or LEGACY) not in (self._stream, -1):
            lent.use_on(stream or LEGACY)
        shape, dtype, offset = self._linear()
        return lent.export((offset, shape, dlpack_type(dtype) or (0, 0, 0), device), copy, versioned)

    def _interface(self, api: str) -> dict[str, Any]:
        shape, dtype, offset = self._linear()
        why = self._why_no_tensor() if api == self._device_id.api else f"the view is in {self._device_id.api} memory"
        if why or typestr_of(dtype) is None:
            raise AttributeError(why or f"the array interface has no {dtype}: use `from_dlpack`")
        self._kept = lent = self._live()
        address, writable = lent.memory()
        return {"version": 3, "shape": shape, "typestr": typestr_of(dtype), "data": (address + offset, not writable)}

    @property
    def __array_interface__(self) -> dict[str, Any]:
        return self._interface("host")

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        interface = self._interface("cuda")
        # This protocol does not say which stream the consumer will use, so it is taken to be the current one.
        _, current = _streams.resolve(self._device_id, None)
        if current != self._stream:
            self._live().use_on(current)
        # A consumer has the host wait for any stream that is named. Work on the default stream needs no such wait.
        return {**interface, "strides": None, "stream": None if self._stream == LEGACY else self._stream}


def end_views(views: Sequence[View]) -> None:
    for view in views:
        view._lent = None


class Wanted(NamedTuple):
    """One object of a map: its public object, how it is mapped, and what its view shows."""

    shared: Any
    mode: str
    part: Part
    # The object's size when `part` was worked out.
    nbytes: int

    def live_on(self, device: OpenDevice) -> _glshare.Object:
        native: _glshare.Object = self.shared._live_on(device)
        if native.nbytes != self.nbytes:
            raise ValueError(f"{self.shared!r} has been resized since its `map` was called: call that again")
        return native


class Map:
    """A `with` block in which the device has some objects. It gives a view of each."""

    def __init__(self, device: OpenDevice, wanted: Sequence[Wanted], stream: Any) -> None:
        self._device, self.wanted, self.stream = device, wanted, stream
        self._open: tuple[_glshare.Mapping, tuple[View, ...], object] | None = None

    @eager
    def _begin(self) -> tuple[View, ...]:
        device = self._device
        stream, handle = _streams.resolve(device.id, self.stream)
        objects = [each.live_on(device) for each in self.wanted]
        views = tuple(
            View(it.lend(), device.id, each.part, handle) for it, each in zip(objects, self.wanted, strict=True)
        )
        keep = stream, [each.shared._keep for each in self.wanted]
        # The mapping ends when it is collected, so Ctrl-C at any point leaves nothing mapped.
        self._open = device.native.map(objects, [each.mode for each in self.wanted], handle), views, keep
        return views

    @eager
    def _end(self) -> None:
        opened, self._open = self._open, None
        if opened is not None:
            end_views(opened[1])
            opened[0].end()

    def __exit__(self, *_: object) -> None:
        self._end()


class MapOfOne(Map):
    def __enter__(self) -> View:
        return self._begin()[0]


class MapOfMany(Map):
    def __enter__(self) -> tuple[View, ...]:
        return self._begin()


@eager
def wanted_by(given: Sequence[Any], mode: str, stream: Any) -> list[Wanted]:
    """Reads the objects of one hand-off. Each is an object, or a call of its `map` that gives options of its own."""
    wanted: list[Wanted] = []
    for each in given:
        if not isinstance(each, MapOfOne):
            if not hasattr(each, "_map_whole"):
                raise TypeError(f"expected a glshare Buffer or Texture, or its `map(...)`, not {type(each).__name__}")
            each = each._map_whole(mode)
        if each.stream is not None and each.stream is not stream:
            raise ValueError("objects that are mapped together share one stream: pass it once, for all of them")
        wanted += each.wanted
    return wanted
