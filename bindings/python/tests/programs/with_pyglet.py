"""pyglet makes the context, with no display, and the objects, and reads them back."""

import ctypes

import pyglet
import pytest

from reference import SIZE, picture
from toolkit import finish, open_device, read_buffer

pyglet.options["headless"] = True
window = pyglet.window.Window(*SIZE, visible=False)
device = open_device()

own = pyglet.image.Texture.create(*SIZE, internalformat=pyglet.gl.GL_RGBA8)
for seed, name in enumerate([own, own.id, ctypes.c_uint(own.id)]):
    with device.register_texture(name) as texture:
        texture.write(picture(seed))
        assert bytes(own.get_image_data().get_bytes("RGBA")) == picture(seed).tobytes()

with pytest.raises(TypeError, match="attached to it"):
    device.register_texture(pyglet.image.Framebuffer())

vertices = pyglet.graphics.vertexbuffer.BufferObject(picture().nbytes)
vertices.set_data(picture(3).tobytes())
with device.register_buffer(vertices) as buffer:
    assert read_buffer(buffer) == picture(3).tobytes()
finish()
