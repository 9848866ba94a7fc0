"""Each kind of array, as a twin of a NumPy view: the same values and strides, in a copy of the whole of its base.

A twin has the `array` to pass to glshare, and `fetch()` for what the whole base holds now.
"""

import ctypes
import weakref
from ctypes import byref, c_size_t, c_uint64, c_void_p
from types import SimpleNamespace

import numpy as np

from machine import cu, opencl_queue

_capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_uint64),
        ("device_type", ctypes.c_int),
        ("device_id", ctypes.c_int),
        ("ndim", ctypes.c_int),
        ("dtype", ctypes.c_uint32),
        ("shape", c_void_p),
        ("strides", ctypes.POINTER(c_uint64)),
    )


def tensor_in(capsule, versioned=False):
    """A capsule's DLTensor."""
    managed = _capsule_pointer(capsule, b"dltensor_versioned" if versioned else b"dltensor")
    return _Tensor.from_address(managed + (32 if versioned else 0))


def from_gpu(address, like):
    found = np.empty_like(like)
    cu("cuMemcpyDtoH_v2", c_void_p(found.ctypes.data), c_uint64(address), c_size_t(found.nbytes))
    return found


class GpuMemory:
    """A copy of a dense array."""

    def __init__(self, values):
        address = c_uint64()
        cu("cuMemAlloc_v2", byref(address), c_size_t(values.nbytes))
        weakref.finalize(self, cu, "cuMemFree_v2", address)
        cu("cuMemcpyHtoD_v2", address, c_void_p(values.ctypes.data), c_size_t(values.nbytes))
        cu("cuCtxSynchronize")
        self.address, self.like = address.value, values

    def fetch(self):
        return from_gpu(self.address, self.like)

    def queue_copy_to(self, address, stream):
        cu("cuMemcpyDtoDAsync_v2", c_uint64(address), c_uint64(self.address), c_size_t(self.like.nbytes), stream)


class DlpackOnly:
    """NumPy makes the capsule. With `memory`, it is then pointed at the GPU's copy."""

    def __init__(self, view, memory=None, device=None):
        self.view, self.memory, self.streams = view, memory, []
        self.device = device or ((2, 0) if memory else (1, 0))

    def __dlpack_device__(self):
        return self.device

    def __dlpack__(self, *, stream=None, max_version=None):
        self.streams.append(stream)
        capsule = self.view.__dlpack__(max_version=max_version)
        if self.memory:
            tensor = tensor_in(capsule, versioned=max_version is not None)
            tensor.data += self.memory.address - self.memory.like.ctypes.data
            tensor.device_type, tensor.device_id = self.device
        return capsule


class OldDlpackOnly(DlpackOnly):
    def __dlpack__(self, stream=None):
        return super().__dlpack__(stream=stream)


class InterfaceOnly:
    def __init__(self, view, memory, **more):
        self.memory, host = memory, view.__array_interface__
        data = (memory.address + _offset(view, memory.like), not view.flags.writeable)
        described = {key: host[key] for key in ("shape", "strides", "typestr")}
        self.__cuda_array_interface__ = {**described, "version": 3, "data": data, **more}


def _offset(view, base):
    return view.ctypes.data - base.ctypes.data


def _on_host(wrap):
    def make(view, base):
        copy = base.copy()
        array = wrap(np.ndarray(view.shape, view.dtype, copy, _offset(view, base), view.strides))
        return array, copy.copy

    return make


def _on_gpu(wrap):
    def make(view, base):
        memory = GpuMemory(base)
        return wrap(view, memory), memory.fetch

    return make


def _torch(view, base):
    import torch

    whole, item = torch.from_numpy(base).cuda(), base.itemsize
    array = whole.as_strided(view.shape, [stride // item for stride in view.strides], _offset(view, base) // item)
    return array, lambda: whole.cpu().numpy()


def _cupy(view, base):
    import cupy

    whole = cupy.asarray(base)
    backwards = tuple(slice(None, None, -1 if stride < 0 else 1) for stride in view.strides)
    forwards = view[backwards]
    array = cupy.ndarray(forwards.shape, view.dtype, whole.data + _offset(forwards, base), forwards.strides)
    return array[backwards], whole.get


def _jax(view, _base):
    import jax

    return jax.device_put(view), None


def _pyopencl(view, base):
    import pyopencl.array as cla

    whole = cla.to_device(opencl_queue(), base)
    place = {"data": whole.base_data, "offset": _offset(view, base), "strides": view.strides}
    return cla.Array(whole.queue, view.shape, view.dtype, **place), whole.get


_KINDS = {
    "numpy": _on_host(lambda view: view),
    "memoryview": _on_host(memoryview),
    "cpu_dlpack": _on_host(DlpackOnly),
    "old_cpu_dlpack": _on_host(OldDlpackOnly),
    "gpu_dlpack": _on_gpu(DlpackOnly),
    "gpu_interface": _on_gpu(InterfaceOnly),
    "torch": _torch,
    "cupy": _cupy,
    "jax": _jax,
    "pyopencl": _pyopencl,
}


def twin(kind, view, base=None):
    """Without `base`, the view is dense."""
    array, fetch = _KINDS[kind](view, view if base is None else base)
    return SimpleNamespace(array=array, fetch=fetch)
