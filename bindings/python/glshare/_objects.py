"""The public classes for shared buffers and textures, and for the view that a device has while one is mapped."""

import contextlib
import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any, Literal, Self, TypeVar

from . import _arrays, _glshare, _streams
from ._arrays import CPU, CUDA, Layout
from ._formats import dlpack_type, image_of
from ._streams import LEGACY, DeviceId

Mode = Literal["r", "w", "rw"]
_Out = TypeVar("_Out")


class View:
    """The device's view of a mapped buffer or texture. It is valid until its `with` block ends.

    On `Cuda` a buffer is a DLPack tensor, and on `Host` a texture is one too: pass the view to `torch.from_dlpack`,
    `cupy.from_dlpack` or `numpy.from_dlpack`. A tensor that outlives the block keeps the memory alive, but its contents
    are then unspecified, and it must not be written.
    """

    def __init__(self, shared: "_Shared", shape: tuple[int, ...], dtype: tuple[int, int, int], stream: int) -> None:
        self._object: _glshare.Object | None = shared._live()
        self._device_id, self._shape, self._dtype, self._stream = shared._device_id, shape, dtype, stream

    def _live(self) -> _glshare.Object:
        if self._object is None:
            raise ValueError("the view's `with` block has ended: map the object again")
        return self._object

    @property
    def int_ptr(self) -> int:
        """OpenCL's cl_mem, for `from_int_ptr`; CUDA's device pointer, or a texture's CUarray; or a host address."""
        return self._live().memory()

    @property
    def surface(self) -> int:
        """A texture's cudaSurfaceObject_t, for a CUDA kernel on the mapping's stream."""
        return self._live().surface()

    def __dlpack_device__(self) -> tuple[int, int]:
        if self._device_id.api == "opencl":
            raise BufferError("OpenCL's memory is not lent by DLPack: pass `int_ptr` to pyopencl's `from_int_ptr`")
        if self._device_id.api == "cuda" and self._live().desc is not None:
            raise BufferError("on CUDA a texture is not linear memory: use `write`, `read` or `surface`")
        return (CUDA, self._device_id.native) if self._device_id.api == "cuda" else (CPU, 0)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        shared, device = self._live(), self.__dlpack_device__()
        if copy or (dl_device is not None and tuple(dl_device) != device):
            raise BufferError("a view is never copied or moved to another device: copy the tensor after importing it")
        if device[0] == CUDA and (stream or LEGACY) not in (self._stream, -1):
            shared.stray(stream or LEGACY)
        return shared.export(
            list(self._shape), self._dtype, list(device), max_version is not None and max_version[0] > 0
        )


class _Shared:
    def __init__(self, shared: _glshare.Object, device_id: DeviceId, keep: object) -> None:
        self._object: _glshare.Object | None = shared
        # `_keep` holds what the object depends on. It is assigned last, so that it is collected after the object.
        self._device_id, self._keep = device_id, keep

    def _live(self) -> _glshare.Object:
        if self._object is None:
            raise ValueError(f"the {type(self).__name__.lower()} has been closed")
        return self._object

    @property
    def gl_name(self) -> int:
        """The object's GL name."""
        return self._live().gl_name

    @property
    def route(self) -> str:
        """How the object reaches the device: "registered", "external" or "staged"."""
        return self._live().route

    @property
    def zero_copy(self) -> bool:
        """Whether the device works on GL's own storage."""
        return self._live().zero_copy

    @property
    def nbytes(self) -> int:
        """The size of a buffer, or of a texture's level 0, tightly packed."""
        return self._live().nbytes

    def upload(self, data: Any) -> None:
        """Writes exactly `nbytes` bytes from the host, through GL."""
        self._live().upload(memoryview(data).tobytes())

    def download(self) -> bytes:
        """Reads `nbytes` bytes to the host through GL, and waits for them."""
        return self._live().download()

    def close(self) -> None:
        """Releases the object now, without waiting for collection. The GL object is deleted only if glshare made it."""
        self._object = None
        self._keep = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextlib.contextmanager
    def _map(self, mode: Mode, stream: Any, shape: tuple[int, ...], dtype: tuple[int, int, int]) -> Iterator[View]:
        stream = _streams.current(self._device_id) if stream is None else stream
        shared, _keep, view = (
            self._live(),
            self._keep,
            View(self, shape, dtype, _streams.handle(self._device_id, stream)),
        )
        try:
            shared.map(mode, view._stream)
        except KeyboardInterrupt:
            # Python raises KeyboardInterrupt after the call has returned, so the map may have succeeded.
            with contextlib.suppress(ValueError):
                shared.unmap()
            raise
        try:
            yield view
        finally:
            view._object = None
            shared.unmap()


class Buffer(_Shared):
    """A GL buffer that a device can use. Make one with `Device.buffer` or `Device.register_buffer`."""

    def map(
        self, mode: Mode = "rw", *, dtype: Any = "uint8", shape: int | Sequence[int] = -1, stream: Any = None
    ) -> contextlib.AbstractContextManager[View]:
        """Hands the buffer to the device for a `with` block, in which GL must not use it.

        `mode` is "r" to read, "rw" to read and write, or "w" to overwrite the whole buffer, which saves a copy on
        routes that copy. The view has this `dtype` and `shape`, in which one length may be -1. `stream` defaults to
        PyTorch's or CuPy's current stream, or to the OpenCL device's queue.
        """
        kind = dlpack_type(dtype)
        lengths = [operator.index(length) for length in (shape if isinstance(shape, Sequence) else [shape])]
        known = math.prod(length for length in lengths if length != -1) * kind[1] // 8
        if lengths.count(-1) == 1 and known > 0:
            lengths[lengths.index(-1)] = self.nbytes // known
        if min(lengths, default=1) < 1 or math.prod(lengths) * kind[1] // 8 != self.nbytes:
            raise ValueError(f"a shape of {shape} of {dtype} does not fill the buffer's {self.nbytes} bytes")
        return self._map(mode, stream, tuple(lengths), kind)

    def __repr__(self) -> str:
        return (
            "<closed Buffer>" if self._object is None else f"<Buffer {self.gl_name}, {self.nbytes} bytes, {self.route}>"
        )


class Texture(_Shared):
    """A GL texture or renderbuffer that a device can use. Make one with `Device.texture` or `Device.register_texture`.

    Everything here works on level 0. Row 0 is at GL's texture coordinate t = 0, which is usually drawn at the bottom.
    """

    def __init__(self, shared: _glshare.Object, device_id: DeviceId, keep: object) -> None:
        super().__init__(shared, device_id, keep)
        self._image = image_of(shared.desc or ("", "", []))

    @property
    def size(self) -> tuple[int, ...]:
        """The width and height, and the depth of a 3D texture, an array or a cube map."""
        return self._image.shape[::-1]

    @property
    def format(self) -> str:
        """The format that arrays see, such as "rgba8". An RGB texture has four channels."""
        return self._image.format

    def write(
        self,
        array: Any,
        *,
        layout: Layout | None = None,
        flip: bool = False,
        value_range: tuple[float, float] | None = None,
        stream: Any = None,
    ) -> None:
        """Converts an array into the texture. GL's later work sees the result.

        The array must support DLPack, `__cuda_array_interface__` or the buffer protocol, or come from pyopencl. Its
        shape is (H, W), (H, W, C) or (C, H, W), with a depth before H if the texture has one. `layout` is needed only
        if the shape fits both ways. The array may have any strides, and holds uint8, uint16, float16 or float32. Colour
        channels that it lacks become 0, and a missing alpha becomes opaque. One channel written to four becomes grey.

        With `flip`, the array's first row is the texture's last. `value_range` gives the values that stand for the
        texture's 0 and 1: by default 0 and 1 for floats, and an integer type's whole range.

        The copy runs on `stream`, by default the array's own. The call returns without waiting for the copy if the
        array is a PyTorch, CuPy or pyopencl array in the device's memory and on that stream. For any other array it
        waits.
        """
        self._copy(array, True, layout, flip, value_range, stream)

    def read(
        self,
        out: _Out,
        *,
        layout: Layout | None = None,
        flip: bool = False,
        value_range: tuple[float, float] | None = None,
        stream: Any = None,
    ) -> _Out:
        """Converts the texture into `out`, and returns `out`. The arguments mean the same as for `write`.

        If `out` has fewer channels than the texture, it gets the first ones.
        """
        self._copy(out, False, layout, flip, value_range, stream)
        return out

    def _copy(
        self,
        array: Any,
        to_image: bool,
        layout: Layout | None,
        flip: bool,
        value_range: tuple[float, float] | None,
        stream: Any,
    ) -> None:
        shared, handle = self._live(), None if stream is None else _streams.handle(self._device_id, stream)
        found = _arrays.find(array, self._device_id, self._image, handle, writes=not to_image)
        copy = _arrays.fit(found, self._image, to_image=to_image, layout=layout, flip=flip, value_range=value_range)
        shared.copy(copy, found.stream)

    def map(self, mode: Mode = "rw", *, stream: Any = None) -> contextlib.AbstractContextManager[View]:
        """Hands the texture to the device for a `with` block, for a kernel of your own. See `Buffer.map`."""
        return self._map(mode, stream, (*self._image.shape, self._image.channels), dlpack_type(self._image.dtype))

    def __repr__(self) -> str:
        size = "x".join(map(str, self.size))
        return (
            "<closed Texture>"
            if self._object is None
            else f"<Texture {self.gl_name}, {size} {self.format}, {self.route}>"
        )
