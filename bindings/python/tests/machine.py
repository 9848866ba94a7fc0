"""What this machine has: devices, routes, and the drivers by ctypes. GL is taken to be on CUDA's GPU 0, if on any."""

import ctypes
import functools
import os
from ctypes import byref, c_size_t, c_void_p

import glshare

ROUTES = os.environ.get("GLSHARE_TEST_ROUTES", "registered,external,staged").split(",")
GPU_IS_REQUIRED = os.environ.get("GLSHARE_REQUIRE_GPU") == "1"
# Why the registered route may be refused for a buffer.
CANNOT_LEND = "takes a buffer's memory away"


@functools.cache
def libcuda():
    try:
        return ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None


def on_test_driver():
    return hasattr(libcuda(), "glshare_test_take_violations")


def take_violations():
    text = ctypes.create_string_buffer(1 << 16)
    if on_test_driver():
        libcuda().glshare_test_take_violations(text, c_size_t(len(text)))
    return text.value.decode()


def calls(function):
    """How often the test driver has seen a call."""
    libcuda().glshare_test_calls.restype = ctypes.c_uint64
    return libcuda().glshare_test_calls(function.encode())


def _checked(name, *arguments):
    code = getattr(libcuda(), name)(*arguments)
    assert code == 0, f"{name} gave {code}"


@functools.cache
def _primary_context():
    context = c_void_p()
    _checked("cuInit", 0)
    _checked("cuDevicePrimaryCtxRetain", byref(context), 0)
    return context


def cu(name, *arguments):
    """Calls the CUDA driver in the primary context. A plain integer is a C int."""
    _checked("cuCtxPushCurrent_v2", _primary_context())
    try:
        _checked(name, *arguments)
    finally:
        _checked("cuCtxPopCurrent_v2", byref(c_void_p()))


def stream_is_busy(stream):
    _checked("cuCtxPushCurrent_v2", _primary_context())
    code = libcuda().cuStreamQuery(stream)
    _checked("cuCtxPopCurrent_v2", byref(c_void_p()))
    return code == 600


@functools.cache
def opencl_queue():
    import pyopencl as cl

    devices = [device for platform in cl.get_platforms() for device in platform.get_devices()]
    return cl.CommandQueue(cl.Context([max(devices, key=lambda device: bool(device.type & cl.device_type.GPU))]))


def open_device(name):
    """From a name such as "cuda-staged"."""
    api, route = name.split("-")
    if api == "opencl":
        return glshare.OpenCl(opencl_queue(), route=route)
    return (glshare.Cuda if api == "cuda" else glshare.Host)(route=route)


class Gl:
    """GL 4.5, without glshare. A plain integer is a C int."""

    TEXTURE_2D, RGBA8, RGBA, UNSIGNED_BYTE, DYNAMIC_COPY = 0x0DE1, 0x8058, 0x1908, 0x1401, 0x88EA

    def __init__(self, context):
        self.context = context

    def __call__(self, name, *arguments):
        function = ctypes.CFUNCTYPE(ctypes.c_ubyte if name.startswith("glIs") else ctypes.c_uint)(
            self.context.proc_address(name)
        )
        function.argtypes = None
        return function(*arguments)

    def new_texture(self, width, height):
        name = ctypes.c_uint()
        self("glCreateTextures", self.TEXTURE_2D, 1, byref(name))
        self("glTextureStorage2D", name, 1, self.RGBA8, width, height)
        return name.value

    def new_incomplete_texture(self, width, height):
        """Its filter needs levels that it lacks."""
        name = ctypes.c_uint()
        self("glGenTextures", 1, byref(name))
        self("glBindTexture", self.TEXTURE_2D, name)
        self("glTexImage2D", self.TEXTURE_2D, 0, self.RGBA8, width, height, 0, self.RGBA, self.UNSIGNED_BYTE, None)
        return name.value

    def new_buffer(self, data):
        name = ctypes.c_uint()
        self("glCreateBuffers", 1, byref(name))
        self("glNamedBufferData", name, c_size_t(len(data)), data, self.DYNAMIC_COPY)
        return name.value

    def delete(self, kind, name):
        self(f"glDelete{kind}s", 1, byref(ctypes.c_uint(name)))

    def has(self, kind, name):
        return bool(self(f"glIs{kind}", name))

    def set_texels(self, name, texels):
        height, width, _ = texels.shape
        self("glTextureSubImage2D", name, 0, 0, 0, width, height, self.RGBA, self.UNSIGNED_BYTE, texels.tobytes())

    def texels(self, name, width, height, level=0):
        data = ctypes.create_string_buffer(4 * width * height)
        self("glGetTextureImage", name, level, self.RGBA, self.UNSIGNED_BYTE, len(data), data)
        return data.raw

    def contents(self, name, nbytes):
        data = ctypes.create_string_buffer(nbytes)
        self("glGetNamedBufferSubData", name, c_size_t(0), c_size_t(nbytes), data)
        return data.raw
