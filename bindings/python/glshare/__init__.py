"""PyTorch, CuPy, JAX, NumPy and pyopencl arrays in a window, and to and from OpenGL textures and buffers.

    glshare.show(tensor)

    texture = glshare.Cuda().register_texture(gl_name)
    texture.write(tensor)

The package explains its choice of route through the logger "glshare".
"""

from ._devices import Cuda, Device, Host, OpenCl
from ._glshare import Disconnected, Error, __version__
from ._headless import Headless
from ._imports import ImportedFrame
from ._objects import Buffer, Texture
from ._ping_pong import PingPong
from ._processes import process_ring_from_gl, process_ring_to_gl
from ._rings import DeviceReceiver, DeviceSender, GlReceiver, GlSender
from ._show import Window, show
from ._views import View

__all__ = [
    "Buffer",
    "Cuda",
    "Device",
    "DeviceReceiver",
    "DeviceSender",
    "Disconnected",
    "Error",
    "GlReceiver",
    "GlSender",
    "Headless",
    "Host",
    "ImportedFrame",
    "OpenCl",
    "PingPong",
    "Texture",
    "View",
    "Window",
    "__version__",
    "process_ring_from_gl",
    "process_ring_to_gl",
    "show",
]
