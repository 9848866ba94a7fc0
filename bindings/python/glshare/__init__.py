"""PyTorch, CuPy, NumPy and pyopencl arrays to and from OpenGL textures and buffers.

    texture = glshare.Cuda().register_texture(gl_name)
    texture.write(tensor)

The package explains its choice of route through the logger "glshare".
"""

from ._devices import Cuda, Device, Headless, Host, OpenCl
from ._glshare import Disconnected, Error, __version__
from ._objects import Buffer, Texture, View
from ._rings import DeviceReceiver, DeviceSender, GlReceiver, GlSender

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
    "OpenCl",
    "Texture",
    "View",
    "__version__",
]
