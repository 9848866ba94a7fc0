"""Chooses the CUDA stream or OpenCL queue that work is queued on."""

import operator
import sys
from typing import Any, NamedTuple

from . import _glshare

# CUDA's legacy default stream. DLPack and the array interface call it 1, and PyTorch and CuPy 0.
LEGACY = 1


class DeviceId(NamedTuple):
    """The little that arrays and streams need to know about a device."""

    api: str
    # CUDA's number for the GPU, or OpenCL's queue.
    native: int


class OpenDevice(NamedTuple):
    """What objects need of the device that made them. Holding it keeps the device alive."""

    id: DeviceId
    native: _glshare.Device
    # The pyopencl queue of an OpenCL device.
    queue: Any


def handle(device_id: DeviceId, stream: Any) -> int:
    """The driver's handle for what the user has passed as a stream."""
    if device_id.api == "host":
        return 0
    if device_id.api == "opencl":
        return device_id.native if stream is None else queue_handle(stream)
    if stream is None:
        return LEGACY
    if hasattr(stream, "__cuda_stream__"):
        # In the protocol's first draft, `__cuda_stream__` was an attribute and not a method.
        found = stream.__cuda_stream__
        stream = (found() if callable(found) else found)[1]
    elif not isinstance(stream, int):
        stream = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    try:
        number = operator.index(stream)
    except TypeError:
        raise TypeError(f"expected a CUDA stream or its handle, not {type(stream).__name__}") from None
    # The driver would dereference any number as a pointer, so numbers that cannot be one are refused here.
    if not 0 <= number < 2**63 or 2 < number < 4096:
        raise ValueError(f"{number} is no CUDA stream: pass a stream or its handle")
    return number or LEGACY


def queue_handle(queue: Any) -> int:
    pyopencl = sys.modules.get("pyopencl")
    if pyopencl is None or not isinstance(queue, pyopencl.CommandQueue):
        raise TypeError(f"expected a pyopencl.CommandQueue, not {type(queue).__name__}")
    return int(queue.int_ptr)


def of_torch(ordinal: int) -> Any:
    return sys.modules["torch"].cuda.current_stream(ordinal)


def of_cupy(ordinal: int) -> Any:
    return sys.modules["cupy"].cuda.get_current_stream(ordinal)


def current(device_id: DeviceId) -> Any:
    """PyTorch's or CuPy's current stream, for a call that has no array to ask. None means the default stream."""
    if device_id.api != "cuda":
        return None
    torch = sys.modules.get("torch")
    if torch is not None and torch.cuda.is_initialized() and (stream := of_torch(device_id.native)).cuda_stream:
        return stream
    return of_cupy(device_id.native) if sys.modules.get("cupy") is not None else None


def resolve(device_id: DeviceId, stream: Any) -> tuple[Any, int]:
    """The stream that was passed, or else the current one, and its handle. The caller keeps the stream alive."""
    stream = current(device_id) if stream is None else stream
    return stream, handle(device_id, stream)
