"""Finds the memory behind another library's array, and describes a copy between that memory and an image."""

import contextlib
import ctypes
import math
import sys
from typing import Any, Literal, NamedTuple

from . import _glshare, _streams
from ._copies import Copy
from ._formats import Image, dlpack_type_name, typestr_name
from ._streams import LEGACY, DeviceId

Layout = Literal["hwc", "chw"]

_ITEM_SIZES = {"uint8": 1, "uint16": 2, "float16": 2, "float32": 4}
_BUFFER_FORMATS = {"B": "uint8", "H": "uint16", "e": "float16", "f": "float32", "d": "float64"}
# DLPack's device types.
CPU, CUDA = 1, 2
_CUDA_HOST, _CUDA_MANAGED = 3, 13
_NO_ORDERING = -1


class Array(NamedTuple):
    # The address of the first item, or a cl_mem.
    address: int
    shape: list[int]
    # The strides in bytes, or None if the array is dense.
    strides: list[int] | None
    dtype: str
    writable: bool
    # Where the memory is, and how long it stays valid. "stream" is device memory that is valid until the copy has run
    # on `stream`. "call" is device memory, and "host" is host memory, that is valid only while `keep` is held.
    home: str
    stream: int
    keep: object
    # For a cl_mem: the byte offset of the first item, and the size of the whole buffer.
    within: tuple[int, int] | None = None
    # Whether the copy runs on another stream than the array's own, which makes the host wait for it.
    on_another_stream: bool = False


def _is_instance(array: object, module: str, name: str) -> bool:
    """Tests for a type without importing its module. If the module is not loaded, nothing can have the type."""
    return isinstance(array, getattr(sys.modules.get(module), name, ()))


def find(array: Any, device_id: DeviceId, image: Image, stream: int | None, *, writes: bool) -> Array:
    """Finds the array's memory, ready for use on `stream`. Without a stream, the array's own is used."""
    if _is_instance(array, "pyopencl.array", "Array") or _is_instance(array, "pyopencl", "Buffer"):
        return _of_pyopencl(array, device_id, image, stream)
    if _is_instance(array, "torch", "Tensor") and array.requires_grad and not writes:
        array = array.detach()
    # NumPy's DLPack refuses some arrays that its buffers can describe.
    if hasattr(array, "__dlpack__") and not _is_instance(array, "numpy", "ndarray"):
        kind, ordinal = array.__dlpack_device__()
        if kind in (CPU, _CUDA_HOST):
            return _of_dlpack(array, "host", _for_host_memory(device_id, stream), {})
        if kind not in (CUDA, _CUDA_MANAGED):
            raise TypeError(f"the array is on DLPack's device type {int(kind)}, not on the CPU or a CUDA GPU")
        _check_cuda(device_id, ordinal)
        return _of_cuda_dlpack(array, device_id, stream)
    if hasattr(array, "__cuda_array_interface__"):
        _check_cuda(device_id, device_id.native)
        return _of_cuda_interface(array, stream)
    return _of_buffer(array, _for_host_memory(device_id, stream))


def _for_host_memory(device_id: DeviceId, stream: int | None) -> int:
    """The stream for a copy of host memory. The default is the current one, which may still be filling the memory."""
    return _streams.handle(device_id, _streams.current(device_id)) if stream is None else stream


def _check_cuda(device_id: DeviceId, ordinal: int) -> None:
    if device_id.api != "cuda":
        raise ValueError(f"the array is on a CUDA GPU, and the device is {device_id.api}: use glshare.Cuda")
    if ordinal != device_id.native:
        raise ValueError(f"the array is on GPU {ordinal}, and the device is GPU {device_id.native}")


def _of_cuda_dlpack(array: Any, device_id: DeviceId, stream: int | None) -> Array:
    # PyTorch and CuPy export only from the current GPU, or order the export after that GPU's stream. So the array's GPU
    # is made current first.
    own, on_its_gpu = None, contextlib.nullcontext()
    if _is_instance(array, "torch", "Tensor"):
        own = _streams.of_torch(device_id.native).cuda_stream or LEGACY
        on_its_gpu = sys.modules["torch"].cuda.device(device_id.native)
    elif _is_instance(array, "cupy", "ndarray"):
        own = _streams.of_cupy(device_id.native).ptr or LEGACY
        on_its_gpu = array.device
    with on_its_gpu:
        # Both libraries reuse freed memory in stream order. So on the array's own stream, the array may be dropped as
        # soon as the copy is queued.
        if own is not None and stream in (None, own):
            return _of_dlpack(array, "stream", own, {"stream": _NO_ORDERING})
        found = _of_dlpack(array, "call", stream or LEGACY, {"stream": stream or LEGACY})
        return found._replace(on_another_stream=own is not None)


def _of_dlpack(array: Any, home: str, stream: int, arguments: dict[str, int]) -> Array:
    try:
        capsule = array.__dlpack__(max_version=(1, 0), **arguments)
    except TypeError:
        capsule = array.__dlpack__(**arguments)
    address, shape, strides, dtype, _, writable = _glshare.describe_capsule(capsule)
    # CuPy divides a negative stride by the item size as an unsigned number. Wrapping to 64 bits undoes that.
    strides = strides and [ctypes.c_int64(stride * (dtype[1] // 8)).value for stride in strides]
    # JAX's arrays are immutable, and its capsules are too old to say so.
    writable = writable and not _is_instance(array, "jax", "Array")
    return Array(address, shape, strides, dlpack_type_name(dtype), writable, home, stream, capsule)


def _of_cuda_interface(array: Any, stream: int | None) -> Array:
    interface = array.__cuda_array_interface__
    if interface.get("mask") is not None:
        raise TypeError("a masked array cannot be copied")
    own = interface.get("stream")
    if own is not None and stream not in (None, own):
        raise ValueError("the array is on another stream, and has no DLPack to order the two with: use its stream")
    (address, read_only), strides = interface["data"], interface.get("strides")
    shape, dtype = list(interface["shape"]), typestr_name(interface["typestr"])
    return Array(
        address, shape, strides and list(strides), dtype, not read_only, "call", stream or own or LEGACY, array
    )


def _of_buffer(array: Any, stream: int) -> Array:
    try:
        view = memoryview(array)
    except TypeError:
        expected = "DLPack, __cuda_array_interface__ or the buffer protocol"
        raise TypeError(f"expected an array with {expected}, not {type(array).__name__}") from None
    if view.suboffsets:
        raise TypeError("an array of pointers to rows cannot be copied")
    code = view.format.lstrip("@=" + ("<" if sys.byteorder == "little" else ">!"))
    dtype = _BUFFER_FORMATS.get(code) or str(getattr(array, "dtype", f"the buffer format {view.format!r}"))
    shape, strides = list(view.shape or ()), list(view.strides or ())
    address = _glshare.address_of(view) if shape else 0
    return Array(address, shape, strides, dtype, not view.readonly, "host", stream, view)


def _of_pyopencl(array: Any, device_id: DeviceId, image: Image, stream: int | None) -> Array:
    if device_id.api != "opencl":
        raise ValueError(f"the array is OpenCL's, and the device is {device_id.api}: use glshare.OpenCl")
    if not hasattr(array, "shape"):
        within = (0, array.size)
        shape = [*image.shape, image.channels]
        if array.size != math.prod(shape) * _ITEM_SIZES.get(image.dtype, 0):
            raise ValueError(
                f"a bare buffer must hold {tuple(shape)} of {image.dtype}, and this has {array.size} bytes: "
                "describe it with pyopencl.array.Array(queue, shape, dtype, data=buffer)"
            )
        home = _home_of(array)
        return Array(array.int_ptr, shape, None, image.dtype, True, home, stream or device_id.native, array, within)
    data = array.base_data
    if not _is_instance(data, "pyopencl", "MemoryObjectHolder"):
        raise TypeError("the array is empty or in shared virtual memory, and must be in a pyopencl.Buffer")
    own = device_id.native if array.queue is None else array.queue.int_ptr
    home = _home_of(data)
    apart = stream not in (None, own)
    if array.queue is None or apart:
        # OpenCL orders nothing between two queues.
        home = "call"
        if array.queue is not None:
            array.queue.finish()
        array.finish()
    elif array.events:
        # The array's events may belong to another queue, so its own queue waits for them.
        sys.modules["pyopencl"].enqueue_barrier(array.queue, wait_for=array.events)
    shape, strides, within = list(array.shape), list(array.strides), (array.offset, data.size)
    return Array(data.int_ptr, shape, strides, str(array.dtype), True, home, stream or own, array, within, apart)


def _home_of(buffer: Any) -> str:
    """The buffer's `home`. OpenCL keeps a buffer alive for queued work, but not the host array that may back it."""
    cl = sys.modules["pyopencl"]
    return "call" if buffer.get_info(cl.mem_info.FLAGS) & cl.mem_flags.USE_HOST_PTR else "stream"


def _channel_axis(shape: list[int], image: Image, layout: Layout | None) -> int | None:
    """Which axis has the channels: the first, the last, or none."""
    size, most = list(image.shape), image.channels
    if layout not in (None, "hwc", "chw"):
        raise ValueError(f'the layout is {layout!r}, and must be "hwc", "chw" or None')
    if shape == size:
        return None
    last = layout != "chw" and shape[:-1] == size and 1 <= shape[-1] <= most
    first = layout != "hwc" and shape[1:] == size and 1 <= shape[0] <= most
    if first and last and shape[0] > 1:
        raise ValueError(f'a shape of {tuple(shape)} fits both ways: pass layout="hwc" or layout="chw"')
    if first or last:
        return -1 if last else 0
    sides = ", ".join(map(str, size))
    forms = [form for name, form in (("hwc", f"({sides}, C)"), ("chw", f"(C, {sides})")) if layout in (None, name)]
    raise ValueError(
        f"expected a shape of ({sides}) or {' or '.join(forms)} with C from 1 to {most}, "
        f"for a {image.width}x{image.height} {image.format} texture, not {tuple(shape)}"
    )


def fit(
    array: Array,
    image: Image,
    *,
    to_image: bool,
    layout: Layout | None,
    flip: bool,
    value_range: tuple[float, float] | None,
) -> Copy:
    item = _ITEM_SIZES.get(array.dtype)
    if item is None:
        advice = 'convert it with `.astype("float32")`, or PyTorch\'s `.float()`' if to_image else "make `out` as one"
        raise TypeError(f"expected an array of uint8, uint16, float16 or float32, not of {array.dtype}: {advice}")
    if not (to_image or array.writable):
        raise ValueError("`out` is read-only")
    shape = array.shape
    axis = _channel_axis(shape, image, layout)

    if not array.strides:
        strides = [math.prod(shape[index + 1 :]) for index in range(len(shape))]
    elif any(stride % item and length > 1 for stride, length in zip(array.strides, shape, strict=True)):
        raise ValueError(f"the strides {tuple(array.strides)} are not whole items of {array.dtype}")
    else:
        strides = [stride // item for stride in array.strides]

    if array.within is None:
        reaches = [stride * (length - 1) for stride, length in zip(strides, shape, strict=True)]
        offset = -sum(reach for reach in reaches if reach < 0)
        start, nbytes = array.address - offset * item, (sum(map(abs, reaches)) + 1) * item
    elif array.within[0] % item:
        raise ValueError(f"the offset {array.within[0]} is not aligned for {array.dtype}")
    else:
        start, offset, nbytes = array.address, array.within[0] // item, array.within[1]

    channels, channel = (1, 0) if axis is None else (shape[axis], strides.pop(axis))
    strides = [strides[-1], strides[-2], strides[-3] if len(strides) > 2 else 0, channel]
    flip, value_range = bool(flip), None if value_range is None else _range(value_range)
    return Copy(to_image, start, nbytes, offset, array.dtype, array.home, channels, strides, flip, value_range, array)


def _range(value_range: Any) -> tuple[float, float]:
    try:
        low, high = value_range
        return float(low), float(high)
    except (TypeError, ValueError):
        raise TypeError(f"expected a value_range of two numbers, (low, high), not {value_range!r}") from None
