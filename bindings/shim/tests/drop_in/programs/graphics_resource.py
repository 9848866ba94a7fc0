"""A cuda.core program that knows nothing of glshare: GL and CUDA each write a buffer, and CUDA fills a texture."""

import ctypes
import random
from ctypes import byref, c_char_p, c_int, c_ssize_t, c_uint, c_void_p

from cuda.bindings import driver
from cuda.core import Device, GraphicsResource

WIDTH, HEIGHT = 333, 111
BYTES = 4 * WIDTH * HEIGHT
TEXTURE_2D, RGBA, RGBA8, UNSIGNED_BYTE, DYNAMIC_COPY = 0x0DE1, 0x1908, 0x8058, 0x1401, 0x88EA

find = ctypes.CDLL("libEGL.so.1").eglGetProcAddress
find.restype = c_void_p


def call(name, *arguments, result=c_uint):
    """Calls a GL or EGL function. A plain integer is a C int."""
    function = ctypes.cast(find(name.encode()), ctypes.CFUNCTYPE(result))
    function.argtypes = None
    return function(*arguments)


def open_on(device):
    platform_device, opengl_api, surface_type, renderable_type, opengl_bit = 0x313F, 0x30A2, 0x3033, 0x3040, 8
    major_version, minor_version, none = 0x3098, 0x30FB, 0x3038
    display = c_void_p(call("eglGetPlatformDisplayEXT", platform_device, device, None, result=c_void_p))
    if not call("eglInitialize", display, None, None):
        return False
    call("eglBindAPI", opengl_api)
    config, count = c_void_p(), c_int()
    wanted = (c_int * 5)(surface_type, 0, renderable_type, opengl_bit, none)
    call("eglChooseConfig", display, wanted, byref(config), 1, byref(count))
    version = (c_int * 5)(major_version, 4, minor_version, 5, none)
    context = c_void_p(call("eglCreateContext", display, config, None, version, result=c_void_p))
    return context.value and call("eglMakeCurrent", display, None, None, context)


def open_gl():
    def is_nvidia(device):
        return b"EGL_NV_device_cuda" in (call("eglQueryDeviceStringEXT", device, 0x3055, result=c_char_p) or b"")

    devices, count = (c_void_p * 16)(), c_int()
    call("eglQueryDevicesEXT", len(devices), devices, byref(count))
    best_first = sorted(map(c_void_p, devices[: count.value]), key=is_nvidia, reverse=True)
    assert any(map(open_on, best_first)), "no EGL device gives GL 4.5"


def cuda(outcome):
    code, *values = outcome
    assert code == driver.CUresult.CUDA_SUCCESS, code
    return values[0] if values else None


def fill_texture(image, source, stream):
    """GraphicsResource.map is for buffers only."""
    handle = driver.CUgraphicsResource(int(image.handle))
    cuda(driver.cuGraphicsMapResources(1, handle, stream))
    copy = driver.CUDA_MEMCPY2D()
    copy.srcMemoryType, copy.srcDevice, copy.srcPitch = driver.CUmemorytype.CU_MEMORYTYPE_DEVICE, source, 4 * WIDTH
    copy.dstMemoryType = driver.CUmemorytype.CU_MEMORYTYPE_ARRAY
    copy.dstArray = cuda(driver.cuGraphicsSubResourceGetMappedArray(handle, 0, 0))
    copy.WidthInBytes, copy.Height = 4 * WIDTH, HEIGHT
    cuda(driver.cuMemcpy2DAsync(copy, stream))
    cuda(driver.cuGraphicsUnmapResources(1, handle, stream))


def main():
    open_gl()
    buffer, texture = c_uint(), c_uint()
    call("glCreateBuffers", 1, byref(buffer))
    call("glNamedBufferData", buffer, c_ssize_t(BYTES), None, DYNAMIC_COPY)
    call("glCreateTextures", TEXTURE_2D, 1, byref(texture))
    call("glTextureStorage2D", texture, 1, RGBA8, WIDTH, HEIGHT)

    device = Device(0)
    device.set_current()
    stream = device.default_stream
    raw_stream = driver.CUstream(int(stream.handle))
    linear = GraphicsResource.from_gl_buffer(buffer.value)
    image = GraphicsResource.from_gl_image(texture.value, TEXTURE_2D, flags="write_discard")
    generator, seen = random.Random(1), ctypes.create_string_buffer(BYTES)
    for frame in range(5):
        from_gl, from_cuda = generator.randbytes(BYTES), generator.randbytes(BYTES)
        call("glNamedBufferSubData", buffer, c_ssize_t(0), c_ssize_t(BYTES), from_gl)
        with linear.map(stream=stream) as mapped:
            assert mapped.size == BYTES, mapped.size
            fill_texture(image, int(mapped.handle), raw_stream)
            cuda(driver.cuMemcpyHtoDAsync(int(mapped.handle), from_cuda, BYTES, raw_stream))
        call("glGetTextureImage", texture, 0, RGBA, UNSIGNED_BYTE, BYTES, seen)
        assert seen.raw == from_gl, f"the texture is wrong in frame {frame}"
        call("glGetNamedBufferSubData", buffer, c_ssize_t(0), c_ssize_t(BYTES), seen)
        assert seen.raw == from_cuda, f"the buffer is wrong in frame {frame}"
    linear.close()
    image.close()
    print("exact")


main()
