"""Finds the memory behind other libraries' arrays, and the one stream that their copies go on."""

import contextlib
import ctypes
import functools
import math
import sys
from typing import Any, NamedTuple

from . import _glshare, _streams, _torch
from ._formats import dlpack_type_name, typestr_name
from ._streams import LEGACY, DeviceId

# DLPack's device types.
CPU, CUDA = 1, 2
_CUDA_HOST, _CUDA_MANAGED = 3, 13
_NO_ORDERING = -1
# The kind of number that each of the `struct` module's codes stands for, as the array interface calls it.
_BUFFER_CODES = {"i": "b h i l q n", "u": "B H I L Q N c", "f": "e f d", "c": "Zf Zd", "b": "?"}
_BUFFER_KINDS = {code: kind for kind, codes in _BUFFER_CODES.items() for code in codes.split()}


class Array(NamedTuple):
    # The address of the first item, or a cl_mem.
    address: int
    shape: tuple[int, ...]
    # The strides in bytes, or None if the array is dense.
    strides: tuple[int, ...] | None
    dtype: str
    item_size: int
    writable: bool
    # Where the memory is, and how long it stays valid. "stream" is device memory that is valid until the copy has run.
    # "call" is device memory, and "host" is host memory, that is valid only while `keep` is held.
    home: str
    keep: object
    # For a cl_mem: the byte offset of the first item, and the size of the whole buffer.
    within: tuple[int, int] | None = None

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.item_size


def is_instance(array: object, module: str, name: str) -> bool:
    """Tests for a type without importing its module. If the module is not loaded, nothing can have the type."""
    return isinstance(array, getattr(sys.modules.get(module), name, ()))


def gpu_of(array: Any) -> int | None:
    """CUDA's number for the GPU that an array is on, or None if it is on none. If it does not say, that is GPU 0."""
    if is_instance(array, "cupy", "ndarray"):
        return int(array.device.id)
    if is_instance(array, "torch", "Tensor"):
        return int(array.get_device()) if array.is_cuda else None
    if hasattr(array, "__dlpack__") and not is_instance(array, "numpy", "ndarray"):
        kind, ordinal = _ask(array, array.__dlpack_device__)
        return int(ordinal) if kind in (CUDA, _CUDA_MANAGED) else None
    return 0 if hasattr(array, "__cuda_array_interface__") else None


class Finder:
    """Finds the arrays of one hand-off, and makes each ready for use on its stream.

    If no stream is given, the first array on the device decides it. `stream` stays None while all are in host memory.
    """

    def __init__(self, device_id: DeviceId, stream: int | None, *, writes: bool) -> None:
        self.device_id, self.stream, self._writes = device_id, stream, writes
        # Whether an array is on another stream than the copies, which makes the host wait for them.
        self.has_other_streams = False
        # The PyTorch tensors that the copies write.
        self.written_tensors: list[Any] = []
        self._torch_stream: int | None = None

    def find(self, array: Any) -> Array:
        if is_instance(array, "torch", "Tensor"):
            return self._of_torch(array)
        if is_instance(array, "numpy", "ndarray"):
            return _of_interface(array.__array_interface__, array, "host")
        if is_instance(array, "pyopencl.array", "Array") or is_instance(array, "pyopencl", "Buffer"):
            return self._of_pyopencl(array)
        if is_instance(array, "cupy", "ndarray"):
            return self._of_cupy(array)
        if hasattr(array, "__dlpack__"):
            return self._of_dlpack(array)
        if hasattr(array, "__cuda_array_interface__"):
            return self._of_cuda_interface(array)
        return _of_buffer(array)

    def _check_cuda(self, ordinal: int | None) -> None:
        api, own = self.device_id
        if api != "cuda":
            raise ValueError(f"the array is on a CUDA GPU, and the device is {api}: use glshare.Cuda")
        if ordinal not in (None, own):
            raise ValueError(f"the array is on GPU {ordinal}, and the device is GPU {own}")

    def _joins(self, own: int) -> bool:
        """Whether the copies go on an array's own stream. They do if none has been chosen yet."""
        self.stream = own if self.stream is None else self.stream
        self.has_other_streams |= own != self.stream
        return own == self.stream

    def _joins_torch(self) -> bool:
        if self._torch_stream is None:
            self._torch_stream = _streams.of_torch(self.device_id.native).cuda_stream or LEGACY
        return self._torch_stream == self.stream or self._joins(self._torch_stream)

    def _of_torch(self, tensor: Any) -> Array:
        torch = sys.modules["torch"]
        if self._writes:
            _torch.check_writable(tensor)
            # A tensor of inference mode has no version.
            self.written_tensors += [] if tensor.is_inference() else [tensor]
        if tensor.is_neg():
            raise ValueError("the tensor stores its values negated: pass `tensor.resolve_neg()`")
        if not tensor.is_cuda:
            return self._of_dlpack(tensor.detach())
        self._check_cuda(tensor.get_device())
        # PyTorch reuses freed memory in stream order. So on the tensor's own stream, it may be dropped as soon as the
        # copy is queued.
        home = "stream" if self._joins_torch() else "call"
        if home == "stream" and type(tensor) is torch.Tensor and tensor.layout is torch.strided:
            # DLPack takes ten times as long as this, which counts in a hand-off of many tensors.
            with contextlib.suppress(RuntimeError):
                item = tensor.element_size()
                strides = None if tensor.is_contiguous() else tuple(stride * item for stride in tensor.stride())
                dtype = _name_of(tensor.dtype)
                return Array(tensor.data_ptr(), tuple(tensor.shape), strides, dtype, item, True, home, tensor)
        # PyTorch exports only from the current GPU.
        with torch.cuda.device(self.device_id.native):
            return _of_capsule(tensor.detach(), home, {"stream": _NO_ORDERING if home == "stream" else self.stream})

    def _of_cupy(self, array: Any) -> Array:
        self._check_cuda(array.device.id)
        if self._joins(_streams.of_cupy(self.device_id.native).ptr or LEGACY):
            # CuPy reuses freed memory in stream order too.
            dtype = _name_of(array.dtype)
            return Array(array.data.ptr, array.shape, array.strides, dtype, array.itemsize, True, "stream", array)
        # CuPy orders an export after the stream of the current GPU.
        with array.device:
            return _of_capsule(array, "call", {"stream": self.stream})

    def _of_dlpack(self, array: Any) -> Array:
        kind, ordinal = _ask(array, array.__dlpack_device__)
        if kind in (CPU, _CUDA_HOST):
            return _of_capsule(array, "host", {})
        if kind not in (CUDA, _CUDA_MANAGED):
            raise TypeError(f"the array is on DLPack's device type {int(kind)}, not on the CPU or a CUDA GPU")
        # Every GPU can use managed memory, and DLPack gives it the number 0 whichever GPU made it.
        self._check_cuda(None if kind == _CUDA_MANAGED else ordinal)
        self.stream = self.stream or LEGACY
        return _of_capsule(array, "call", {"stream": self.stream})

    def _of_cuda_interface(self, array: Any) -> Array:
        self._check_cuda(None)
        interface = _ask(array, lambda: array.__cuda_array_interface__)
        found, own = _of_interface(interface, array, "call"), interface.get("stream")
        if own is not None and not self._joins(_streams.handle(self.device_id, own)):
            # The protocol cannot ask the producer to order two streams, so the host waits for the array's.
            _glshare.wait_for_cuda_stream(self.device_id.native, own)
        self.stream = self.stream or LEGACY
        return found

    def _of_pyopencl(self, array: Any) -> Array:
        if self.device_id.api != "opencl":
            raise ValueError(f"the array is OpenCL's, and the device is {self.device_id.api}: use glshare.OpenCl")
        if not hasattr(array, "shape"):
            self.stream = self.stream or self.device_id.native
            return Array(array.int_ptr, (array.size,), None, "uint8", 1, True, _home_of(array), array, (0, array.size))
        data = array.base_data
        if not is_instance(data, "pyopencl", "MemoryObjectHolder"):
            raise TypeError("the array is empty or in shared virtual memory, and must be in a pyopencl.Buffer")
        home = _home_of(data)
        if not self._joins(self.device_id.native if array.queue is None else array.queue.int_ptr) or not array.queue:
            # OpenCL orders nothing between two queues.
            home = "call"
            if array.queue is not None:
                array.queue.finish()
            array.finish()
        elif array.events:
            # The array's events may belong to another queue, so its own queue waits for them.
            sys.modules["pyopencl"].enqueue_barrier(array.queue, wait_for=array.events)
        shape, strides, dtype = tuple(array.shape), tuple(array.strides), array.dtype
        within = (array.offset, data.size)
        return Array(data.int_ptr, shape, strides, str(dtype), dtype.itemsize, True, home, array, within)


def _home_of(buffer: Any) -> str:
    """The buffer's `home`. OpenCL keeps a buffer alive for queued work, but not the host array that may back it."""
    cl = sys.modules["pyopencl"]
    return "call" if buffer.get_info(cl.mem_info.FLAGS) & cl.mem_flags.USE_HOST_PTR else "stream"


@functools.lru_cache(maxsize=64)
def _name_of(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


def _ask(array: Any, question: Any) -> Any:
    """Calls into the array's library, and turns its refusal into an error that says what to do."""
    try:
        return question()
    except Exception as refusal:
        raise ValueError(
            f"the {type(array).__name__} does not lend its memory ({refusal}): pass an ordinary, dense array that is "
            "on the CPU or on one GPU"
        ) from refusal


def _of_capsule(array: Any, home: str, arguments: dict[str, int | None]) -> Array:
    def export() -> Any:
        try:
            capsule = array.__dlpack__(max_version=(1, 0), **arguments)
        except TypeError:
            capsule = array.__dlpack__(**arguments)
        return capsule, _glshare.describe_capsule(capsule)

    capsule, (address, shape, strides, dtype, _, writable) = _ask(array, export)
    item = dtype[1] * dtype[2] // 8
    # CuPy divides a negative stride by the item size as an unsigned number. Wrapping to 64 bits undoes that.
    in_bytes = tuple(ctypes.c_int64(stride * item).value for stride in strides) if strides else None
    # JAX's arrays are immutable, and its capsules are too old to say so.
    writable = writable and not is_instance(array, "jax", "Array")
    return Array(address, tuple(shape), in_bytes, dlpack_type_name(dtype), item, writable, home, capsule)


def _of_interface(interface: Any, array: Any, home: str) -> Array:
    """Reads `__array_interface__` or `__cuda_array_interface__`."""
    try:
        (address, read_only), typestr, strides = interface["data"], interface["typestr"], interface.get("strides")
        shape, dtype = tuple(interface["shape"]), getattr(array, "dtype", None)
        item = getattr(dtype, "itemsize", None) or int(typestr[2:])
    except (KeyError, TypeError, ValueError) as flaw:
        raise TypeError(f"the {type(array).__name__} has a faulty array interface: {flaw!r}") from None
    if interface.get("mask") is not None:
        raise TypeError("a masked array cannot be copied")
    # The interface calls a type that NumPy itself lacks, such as bfloat16, only by its size.
    name = str(dtype) if typestr[1] == "V" and dtype is not None else typestr_name(typestr)
    return Array(address or 0, shape, tuple(strides) if strides else None, name, item, not read_only, home, array)


def _of_buffer(array: Any) -> Array:
    try:
        view = memoryview(array)
    except (TypeError, ValueError, BufferError):
        expected = "DLPack, __cuda_array_interface__ or the buffer protocol"
        raise TypeError(f"expected an array with {expected}, not {type(array).__name__}") from None
    if view.suboffsets:
        raise TypeError("an array of pointers to rows cannot be copied")
    kind = _BUFFER_KINDS.get(view.format.lstrip("@=" + ("<" if sys.byteorder == "little" else ">!")))
    dtype = typestr_name(f"={kind}{view.itemsize}") if kind else f"the buffer format {view.format!r}"
    shape, strides = view.shape or (), view.strides or None
    return Array(address_of(view), shape, strides, dtype, view.itemsize, not view.readonly, "host", view)


# The extension cannot call these two, because they are in Python's stable ABI only from 3.11 on.
_PyBuffer = ctypes.c_void_p * 16
_get_buffer = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, _PyBuffer, ctypes.c_int)(
    ("PyObject_GetBuffer", ctypes.pythonapi)
)
_release_buffer = ctypes.PYFUNCTYPE(None, _PyBuffer)(("PyBuffer_Release", ctypes.pythonapi))
_WITH_STRIDES = 0x18


def address_of(view: memoryview) -> int:
    """The address of the first item, which is the first field of a `Py_buffer`. It is valid while the view is."""
    fields = _PyBuffer()
    _get_buffer(view, fields, _WITH_STRIDES)
    address = fields[0]
    _release_buffer(fields)
    return address or 0
