"""Gathers the copies of one hand-off, and makes the arrays that a read fills when the caller gives none."""

import importlib
import logging
import math
import sys
from types import ModuleType
from typing import TYPE_CHECKING, Any

from . import _glshare, _layouts, _streams, _torch
from ._arrays import Array, Finder, is_instance
from ._formats import Image, Linear, item_size, type_name
from ._layouts import Options
from ._streams import DeviceId

# A copy, the address of the first item of each of its arrays, and their `home`.
Job = tuple[_glshare.Copy, list[int], str]
# A buffer's bytes, or a texture.
Part = Linear | Image

# The array that a read fills and returns. A type checker takes one that the read itself makes as `Any`.
if TYPE_CHECKING:
    from typing_extensions import TypeVar

    Out = TypeVar("Out", default=Any)
else:
    Out = Any


class Copies(Finder):
    """The copies of one hand-off, which all go the same way. It keeps their arrays alive."""

    def __init__(self, device_id: DeviceId, stream: int | None, *, to_gl: bool) -> None:
        super().__init__(device_id, stream, writes=not to_gl)
        self._to_gl = to_gl
        self._arrays: list[Array] = []
        self._made: list[Any] = []

    def _keep(self, array: Array) -> None:
        if not (self._to_gl or array.writable):
            raise ValueError("`out` is read-only")
        self._arrays.append(array)

    def find_source(self, given: Any) -> Array:
        self._keep(array := self.find(given))
        return array

    def destination(self, out: Any, part: Part, layout: str | None, dtype: Any, queue: Any) -> Any:
        """`out` if it is an array. Otherwise a new one for `part`, from the library `out` or the device's usual one."""
        if out is not None and not isinstance(out, ModuleType):
            if dtype is not None:
                raise ValueError("`out` has a dtype of its own: pass `dtype` only to have the array made for you")
            return out
        shape, name = list(part.shape), part.dtype if dtype is None else type_name(dtype)
        if isinstance(part, Image) and (part.channels > 1 or layout):
            shape.insert(_layouts.channel_axes(part)[layout or "hwc"], part.channels)
            if layout in ("nhwc", "nchw") and len(part.shape) == 2:
                shape.insert(0, 1)
        library = _usual_library(self.device_id) if out is None else out.__name__
        self._made.append(made := _empty(library, tuple(shape), name, self.device_id, queue))
        return made

    def of_image(self, image: Image, given: Any, options: Options) -> Job:
        array = self.find(given)
        # A shape such as (4, 4, 4) fits both ways, but an array that was made here is known to have its channels last.
        if options.layout is None and any(given is made for made in self._made):
            options = options._replace(layout="hwc")
        if array.within is not None and not hasattr(given, "shape"):
            array = _laid_out_as(image, array)
        return self.of_found(image, array, options)

    def of_found(self, image: Image, array: Array, options: Options) -> Job:
        copy = _layouts.fit(array.shape, array.strides, array.dtype, array.within, image, options, self._to_gl)
        self._keep(array)
        return copy, [array.address], array.home

    def find_dense(self, given: Any) -> Array:
        """Finds an array whose bytes are copied as they are. One that has gaps is packed first, by its own library."""
        array = self.find(given)
        if array.dtype.startswith("|O"):
            raise TypeError("an array of Python objects cannot be copied: convert it to numbers")
        if _layouts.is_dense(array.shape, array.strides, array.item_size):
            return array
        if self._to_gl and is_instance(given, "torch", "Tensor"):
            return self.find(given.detach().contiguous())
        if self._to_gl and (is_instance(given, "numpy", "ndarray") or is_instance(given, "cupy", "ndarray")):
            return self.find(given.copy(order="C"))
        if self._to_gl and isinstance(array.keep, memoryview):
            return self.find(array.keep.tobytes())
        raise ValueError(f"the array has the strides {array.strides}, and a buffer takes only a contiguous one")

    def of_bytes(self, array: Array, offset: int, room: int) -> Job:
        """A copy between a dense array and the bytes from `offset` on, of a buffer that has `room` bytes."""
        if offset + array.nbytes > room:
            raise ValueError(
                f"the array's {array.nbytes} bytes do not fit at byte {offset} of a buffer that has {room}: "
                + ("resize it, or pass grow=True to `Buffer.write`" if self._to_gl else "pass a smaller one")
            )
        self._keep(array)
        copy = _glshare.Copy.of_bytes(self._to_gl, (array.within or (0, 0))[0], offset, array.nbytes)
        return copy, [array.address], array.home

    def of_part(self, part: Part, given: Any, options: Options, *, among_others: bool) -> Job:
        """A copy of a whole texture, or from the start of a buffer."""
        if isinstance(part, Linear):
            return self.of_bytes(self.find_dense(given), 0, part.nbytes)
        if among_others and options.value_range is not None and part.holds_integers:
            options = options._replace(value_range=None)
        return self.of_image(part, given, options)

    def of_objects(self, pairs: list[tuple[Any, Any]], options: Options) -> list[Job]:
        """A copy for each buffer or texture and its array.

        A program hands the same tensors over in frame after frame, and describing dozens anew would take longer than
        the GPU does. So each object remembers its last job, with all that the job depends on.
        """
        jobs, several, to_gl = [], len(pairs) > 1, self._to_gl
        plain_tensor, context = getattr(sys.modules.get("torch"), "Tensor", None), (options, several, to_gl)
        for shared, it in pairs:
            facts = None
            if type(it) is plain_tensor and it.is_cuda and (to_gl or not (it.requires_grad or it.is_inference())):
                try:
                    facts = it.data_ptr(), it.shape, it.stride(), it.dtype, it.is_neg(), context
                except RuntimeError:
                    facts = None
                if facts is not None and (last := shared._last_job)[0] == facts and self._joins_torch():
                    jobs.append(last[1])
                    if not to_gl:
                        self.written_tensors.append(it)
                    continue
            job = self.of_part(shared._part(), it, options, among_others=several)
            # A tensor that had to be packed first is at another address each time.
            if facts is not None and job[1:] == ([facts[0]], "stream"):
                shared._last_job = facts, job
            jobs.append(job)
        return jobs

    def choose_stream(self) -> tuple[int, bool]:
        """The stream, and whether it is only the current one, because all arrays are in host memory."""
        if self.stream is not None:
            return self.stream, False
        return _streams.resolve(self.device_id, None)[1], True

    def finish(self) -> None:
        """Call this once the copies are queued."""
        if self.written_tensors:
            _torch.note_written(self.written_tensors)


class StreamWarning:
    """Says once that a ring's arrays are not on the ring's stream."""

    def __init__(self) -> None:
        self._given = False

    def check(self, copies: Copies) -> None:
        if copies.has_other_streams and not self._given:
            self._given = True
            logging.getLogger("glshare").warning(
                "the host waits for each of this ring's copies, as the array is on another stream than the ring: "
                "pass the array's stream as `stream` when you make the ring"
            )


def _laid_out_as(image: Image, buffer: Array) -> Array:
    """A bare OpenCL buffer has no shape or type, so it is given the image's."""
    shape, item = (*image.shape, image.channels), item_size(image.dtype)
    if buffer.nbytes != math.prod(shape) * item:
        raise ValueError(
            f"a bare buffer must hold {shape} of {image.dtype}, and this has {buffer.nbytes} bytes: "
            "describe it with pyopencl.array.Array(queue, shape, dtype, data=buffer)"
        )
    return buffer._replace(shape=shape, dtype=image.dtype, item_size=item)


def _usual_library(device_id: DeviceId) -> str:
    on_device = {"cuda": ["torch", "cupy"], "opencl": ["pyopencl"]}.get(device_id.api, [])
    return next((name for name in [*on_device, "numpy", "torch"] if sys.modules.get(name) is not None), "numpy")


def _empty(library: str, shape: tuple[int, ...], dtype: str, device_id: DeviceId, queue: Any) -> Any:
    api, ordinal = device_id
    library = library.partition(".")[0]
    if library not in ("numpy", "torch", {"cuda": "cupy", "opencl": "pyopencl"}.get(api)):
        raise TypeError(
            f"{library} cannot make an array that this device can fill: pass numpy, torch, cupy for Cuda, or pyopencl "
            "for OpenCl"
        )
    try:
        module = importlib.import_module("pyopencl.array" if library == "pyopencl" else library)
    except ImportError:
        raise TypeError(f"{library} is not installed, so no array can be made: pass one as `out`") from None
    if library == "torch":
        if not hasattr(module, dtype):
            raise TypeError(f"this PyTorch has no {dtype}: pass another `dtype`")
        where = ordinal if api == "cuda" and module.cuda.is_available() else "cpu"
        return module.empty(shape, dtype=getattr(module, dtype), device=where)
    if dtype == "bfloat16":
        raise TypeError(f"{library} has no bfloat16: pass torch as `out`, or another `dtype`")
    if library == "cupy":
        with module.cuda.Device(ordinal):
            return module.empty(shape, dtype)
    return module.empty(queue, shape, dtype) if library == "pyopencl" else module.empty(shape, dtype)
