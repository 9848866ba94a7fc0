"""The public classes for shared buffers and textures, and the copies of any number of them in one hand-off."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from types import ModuleType
from typing import TYPE_CHECKING, Any, Literal, cast

from . import _glshare, _streams, _yuv
from ._arrays import gpu_of, is_instance
from ._copies import Copies, Job, Out, Part
from ._formats import Image, Linear, image_of, linear_of
from ._layouts import Layout, Options, Order, ValueRange, options_of
from ._names import count, sides
from ._streams import OpenDevice
from ._torch import eager
from ._views import MapOfOne, Mode, View, Wanted

if TYPE_CHECKING:
    from typing import Self

# The extension gives an image with this many levels a whole mip chain.
ALL_LEVELS = 2**32 - 1


class _Mappable:
    """What has an object of the extension's, which a device can map."""

    def __init__(self, shared: _glshare.Object, device: OpenDevice, origin: object = None) -> None:
        self._object: _glshare.Object | None = shared
        # `_keep` holds what the object depends on. It is assigned last, so that it is collected after the object.
        self._keep: tuple[OpenDevice, object] | None = device, origin

    def _closed(self) -> ValueError:
        return ValueError(f"the {type(self).__name__.lower()} has been closed")

    def _live(self) -> _glshare.Object:
        if (shared := self._object) is None:
            raise self._closed()
        return shared

    def _device(self) -> OpenDevice:
        if (keep := self._keep) is None:
            raise self._closed()
        return keep[0]

    def _live_on(self, device: OpenDevice) -> _glshare.Object:
        shared, keep = self._object, self._keep
        if shared is None or keep is None:
            raise self._closed()
        if keep[0].native is not device.native:
            raise ValueError(f"{self!r} was made by another device: use that one, or register its GL name with this")
        return shared

    def _part(self) -> Part:
        return Linear((self._live().nbytes,), "uint8")

    @eager
    def _map_whole(self, mode: str, stream: Any = None) -> MapOfOne:
        return MapOfOne(self._device(), [Wanted(self, mode, self._part(), self.nbytes)], stream)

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

    def close(self) -> None:
        """Releases the object now, without waiting for collection. The GL object is deleted only if glshare made it."""
        self._object = None
        self._keep = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _Shared(_Mappable):
    # See `Copies.of_objects`.
    _last_job: tuple[object, Job | None] = None, None

    @property
    def gl_name(self) -> int:
        """The object's GL name."""
        return self._live().gl_name

    def upload(self, data: Any) -> None:
        """Writes exactly `nbytes` bytes as they are: from the host through GL, or from an array on the device."""
        self._upload(data)

    @eager
    def _upload(self, data: Any) -> None:
        if gpu_of(data) is None and not (is_instance(data, "torch", "Tensor") or hasattr(data, "queue")):
            try:
                view = memoryview(data)
            except (TypeError, ValueError, BufferError):
                pass  # It may have another of the protocols.
            else:
                return self._live().upload(view.tobytes())
        copies, part = Copies(self._device().id, None, to_gl=True), self._part()
        array = copies.find_dense(data)
        if array.nbytes != self.nbytes:
            raise ValueError(
                f"the array has {array.nbytes} bytes, and `upload` takes exactly {self.nbytes}: use `write`"
            )
        if isinstance(part, Linear):
            return self._run(copies, copies.of_bytes(array, 0, self.nbytes))
        texels = array._replace(shape=(*part.shape, part.channels), strides=None, dtype=part.dtype)
        return self._run(copies, copies.of_found(part, texels, Options("hwc", False, None, "rgb")))

    def download(self) -> bytes:
        """Reads `nbytes` bytes to the host through GL, and waits for them."""
        return self._live().download()

    def _copies(self, stream: Any, *, to_gl: bool) -> Copies:
        return _begin_copies(self._device(), stream, to_gl=to_gl)

    def _run(self, copies: Copies, job: Job) -> None:
        self._device().native.copy([self._live()], [job], copies.choose_stream())
        copies.finish()


class Buffer(_Shared):
    """A GL buffer that a device can use. Make one with `Device.buffer` or `Device.register_buffer`."""

    def write(self, array: Any, offset: int = 0, *, grow: bool = False, stream: Any = None) -> None:
        """Copies an array's bytes into the buffer, from byte `offset` on. The array may have any type and shape.

        With `grow`, a buffer that is too small is resized first, to at least twice its size. See `resize` for what that
        does to `gl_name`, and `Texture.write` for the arrays and the stream.
        """
        self._write(array, offset, grow, stream)

    @eager
    def _write(self, given: Any, offset: int, grow: bool, stream: Any) -> None:
        copies, offset = self._copies(stream, to_gl=True), count(offset, "the offset")
        array = copies.find_dense(given)
        if grow and offset + array.nbytes > self.nbytes:
            self.resize(max(offset + array.nbytes, 2 * self.nbytes))
        self._run(copies, copies.of_bytes(array, offset, self.nbytes))

    def read(
        self,
        out: Out | ModuleType | None = None,
        offset: int = 0,
        *,
        dtype: Any = None,
        shape: int | Sequence[int] | None = None,
        stream: Any = None,
    ) -> Out:
        """Fills the contiguous array `out` with the bytes from `offset` on, and returns it.

        Without an array, it makes one as `Texture.read` does, of this `dtype` and `shape`. One length may be -1. By
        default that is all the remaining bytes.
        """
        return cast(Out, self._read(out, offset, dtype, shape, stream))

    @eager
    def _read(self, out: Any, offset: int, dtype: Any, shape: Any, stream: Any) -> Any:
        device, copies, offset = self._device(), self._copies(stream, to_gl=False), count(offset, "the offset")
        part = self._linear("uint8" if dtype is None else dtype, -1 if shape is None else shape, offset)
        made = copies.destination(out, part, None, dtype, device.queue)
        if made is out and shape is not None:
            raise ValueError("`out` has a shape of its own: pass `shape` only to have the array made for you")
        self._run(copies, copies.of_bytes(copies.find_dense(made), offset, self.nbytes))
        return made

    def _linear(self, dtype: Any, shape: int | Sequence[int], offset: int) -> Linear:
        return linear_of(dtype, shape, offset, max(self.nbytes - offset, 0))

    def map(
        self,
        mode: Mode = "rw",
        *,
        dtype: Any = "uint8",
        shape: int | Sequence[int] = -1,
        offset: int | None = None,
        stream: Any = None,
    ) -> contextlib.AbstractContextManager[View]:
        """Hands the buffer to the device for a `with` block, in which GL must not use it.

        `mode` is "r" to read, "rw" to read and write, or "w" to overwrite the whole view, which saves a copy on routes
        that copy. The view has this `dtype` and `shape`, in which one length may be -1. It must fill the buffer, unless
        `offset` gives the byte at which a part begins. `stream` defaults to PyTorch's or CuPy's current stream, or to
        the OpenCL device's queue.
        """
        return self._map(mode, dtype, shape, offset, stream)

    @eager
    def _map(self, mode: str, dtype: Any, shape: int | Sequence[int], offset: int | None, stream: Any) -> MapOfOne:
        part = self._linear(dtype, shape, 0 if offset is None else count(offset, "the offset"))
        if part.nbytes != self.nbytes:
            if offset is None:
                raise ValueError(
                    f"a shape of {shape} of {dtype} does not fill the buffer's {self.nbytes} bytes: "
                    "pass `offset` to map a part"
                )
            # The rest of the buffer must keep its contents.
            mode = "rw" if mode == "w" else mode
        if part.offset and self._device().id.api == "opencl":
            raise ValueError("a cl_mem cannot start at an offset: map it all, and give pyopencl's Array the `offset`")
        return MapOfOne(self._device(), [Wanted(self, mode, part, self.nbytes)], stream)

    def resize(self, nbytes: int) -> None:
        """Gives the buffer another size. It keeps the bytes that still fit, and new ones are zero.

        A buffer of your own keeps its GL name, so its vertex arrays stay valid. One that glshare made gets a new name.
        """
        if count(nbytes, "the number of bytes") != self.nbytes:
            self._last_job, self._object = (None, None), self._live().resize_buffer(nbytes)

    def __repr__(self) -> str:
        return (
            "<closed Buffer>" if self._object is None else f"<Buffer {self.gl_name}, {self.nbytes} bytes, {self.route}>"
        )


class Texture(_Shared):
    """A GL texture or renderbuffer that a device can use. Make one with `Device.texture` or `Device.register_texture`.

    Everything here works on level 0. Row 0 is at GL's texture coordinate t = 0, which is usually drawn at the bottom.
    """

    def __init__(self, shared: _glshare.Object, device: OpenDevice, origin: object = None) -> None:
        super().__init__(shared, device, origin)
        self._image, self._is_registered = image_of(shared.desc()), origin is not None

    def _part(self) -> Image:
        return self._image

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
        value_range: ValueRange | None = None,
        order: Order = "rgb",
        mipmaps: bool = False,
        stream: Any = None,
    ) -> None:
        """Converts an array into the texture. GL's later work sees the result.

        The array must support DLPack, `__cuda_array_interface__` or the buffer protocol, or come from pyopencl. Its
        shape is (H, W), (H, W, C) or (C, H, W), and may start with a 1. If the texture has a depth N, that comes before
        H, or first in (N, C, H, W). `layout` is needed only if the shape fits in two ways. The array may have any
        strides, and holds floats, integers or bools. Colour channels that it lacks become 0, and a missing alpha
        becomes opaque. One channel written to four becomes grey. With `order="bgr"`, blue comes first.

        With `flip`, the array's first row is the texture's last. `value_range` gives the values that stand for the
        texture's 0 and 1: by default 0 and 1 for floats, and 0 and the largest value for integers of 8 and 16 bits.
        With "auto" they are the array's least and greatest. With `mipmaps`, GL computes the other mip levels afresh.

        The copy runs on `stream`, by default the array's own. The call returns without waiting for the copy if the
        array is a PyTorch, CuPy or pyopencl array in the device's memory and on that stream. For any other array it
        waits.
        """
        write_all(self._device(), [(self, array)], (layout, flip, value_range, order), mipmaps, stream)

    def write_yuv(
        self,
        planes: Any,
        format: Literal["nv12", "nv21", "i420", "p010", "yuyv"] = "nv12",
        *,
        matrix: Literal["bt601", "bt709", "bt2020"] = "bt709",
        full_range: bool = False,
        flip: bool = False,
        stream: Any = None,
    ) -> None:
        """Converts a video frame of the texture's size to RGB, in the texture.

        `planes` is a list with an array for each plane, or one array that has the planes' rows one after another, as
        decoders give them. Rows may have gaps between them. "p010" takes 16-bit integers, and the others uint8.
        """
        self._write_yuv(planes, format, (matrix, bool(full_range), bool(flip)), stream)

    @eager
    def _write_yuv(self, planes: Any, format: str, options: tuple[str, bool, bool], stream: Any) -> None:
        copies = self._copies(stream, to_gl=True)
        self._run(copies, _yuv.job(copies, self._image, planes, format, options))

    def read(
        self,
        out: Out | ModuleType | None = None,
        *,
        layout: Layout | None = None,
        flip: bool = False,
        value_range: tuple[float, float] | None = None,
        order: Order = "rgb",
        dtype: Any = None,
        stream: Any = None,
    ) -> Out:
        """Converts the texture into `out`, and returns `out`. The arguments mean the same as for `write`.

        If `out` has fewer channels than the texture, it gets the first ones.

        `out` may also be the module `torch`, `cupy`, `numpy` or `pyopencl`, which then makes the array. Without `out`,
        that is the first of those that has been imported and has arrays on the device, or else NumPy. The new array has
        the texture's channels and type, unless `dtype` gives another. It is (H, W) for one channel and no `layout`.
        """
        return cast(Out, read_all(self._device(), [(self, out)], (layout, flip, value_range, order), dtype, stream)[0])

    def map(self, mode: Mode = "rw", *, stream: Any = None) -> contextlib.AbstractContextManager[View]:
        """Hands the texture to the device for a `with` block, for a kernel of your own. See `Buffer.map`."""
        return self._map_whole(mode, stream)

    def resize(self, size: Sequence[int]) -> None:
        """Replaces a texture that glshare made with a zeroed one of this size, which has a new GL name."""
        old, wanted = self._image, sides(size, self._image.target)
        if self._is_registered:
            raise ValueError("the texture is your own: close this, give it new storage, and register it again")
        self._live().check_unmapped()
        if wanted != old.desc[2]:
            levels = ALL_LEVELS if old.levels > 1 else 1
            shared = self._device().native.create_texture((old.target, old.format, wanted, levels))
            self._last_job, self._object, self._image = (None, None), shared, image_of(shared.desc())

    def __repr__(self) -> str:
        size = "x".join(map(str, self.size))
        return (
            "<closed Texture>"
            if self._object is None
            else f"<Texture {self.gl_name}, {size} {self.format}, {self.route}>"
        )


def _begin_copies(device: OpenDevice, stream: Any, *, to_gl: bool) -> Copies:
    return Copies(device.id, None if stream is None else _streams.handle(device.id, stream), to_gl=to_gl)


def _pairs(given: Any) -> list[tuple[Any, Any]]:
    """Reads a dict or a list of pairs, each an object and its array. An object by itself is paired with None."""
    if not isinstance(given, Iterable):
        raise TypeError(f"expected a dict of buffers and textures with their arrays, not {type(given).__name__}")
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        pairs = [
            (each[0], each[1]) if isinstance(each, Sequence) and len(each) == 2 else (each, None) for each in given
        ]
    for shared, _ in pairs:
        if not isinstance(shared, _Shared):
            raise TypeError(f"expected a glshare Buffer or Texture, not {type(shared).__name__}: register it first")
    return pairs


def _copy_all(device: OpenDevice, copies: Copies, pairs: list[tuple[Any, Any]], options: Options) -> None:
    objects = [shared._live_on(device) for shared, _ in pairs]
    device.native.copy(objects, copies.of_objects(pairs, options), copies.choose_stream())
    copies.finish()


@eager
def write_all(device: OpenDevice, given: Any, arguments: tuple[Any, ...], mipmaps: bool, stream: Any) -> None:
    pairs = _pairs(given)
    refreshed = [shared._live() for shared, _ in pairs if isinstance(shared, Texture)] if mipmaps else []
    for texture in refreshed:
        texture.check_mipmaps()
    _copy_all(device, _begin_copies(device, stream, to_gl=True), pairs, options_of(*arguments))
    for texture in refreshed:
        texture.generate_mipmaps()


@eager
def read_all(device: OpenDevice, given: Any, arguments: tuple[Any, ...], dtype: Any, stream: Any) -> list[Any]:
    options, pairs, copies = options_of(*arguments), _pairs(given), _begin_copies(device, stream, to_gl=False)
    for index, (shared, out) in enumerate(pairs):
        if out is None or dtype is not None or isinstance(out, ModuleType):
            pairs[index] = shared, copies.destination(out, shared._part(), options.layout, dtype, device.queue)
    _copy_all(device, copies, pairs, options)
    return [out for _, out in pairs]
