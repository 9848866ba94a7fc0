"""PyOpenGL makes objects on glshare's context, and reads them back. Its names and constants are no plain integers."""

import os

os.environ["PYOPENGL_PLATFORM"] = "egl"

import glshare
from OpenGL import GL

from reference import SIZE, picture
from toolkit import finish, open_device, read_buffer

context = glshare.Headless()
device = open_device()

for target in (GL.GL_TEXTURE_2D, GL.GL_TEXTURE_RECTANGLE):
    name = GL.glGenTextures(1)
    GL.glBindTexture(target, name)
    GL.glTexStorage2D(target, 1, GL.GL_RGBA8, *SIZE)
    with device.register_texture(name, target) as texture:
        texture.write(picture(1))
        assert bytes(GL.glGetTexImage(target, 0, GL.GL_RGBA, GL.GL_UNSIGNED_BYTE)) == picture(1).tobytes()

name = GL.glGenBuffers(1)
GL.glBindBuffer(GL.GL_ARRAY_BUFFER, name)
GL.glBufferData(GL.GL_ARRAY_BUFFER, picture(2).nbytes, picture(2).tobytes(), GL.GL_DYNAMIC_DRAW)
with device.register_buffer(name) as buffer:
    assert read_buffer(buffer) == picture(2).tobytes()
assert GL.glGetIntegerv(GL.GL_ARRAY_BUFFER_BINDING) == name
finish()
