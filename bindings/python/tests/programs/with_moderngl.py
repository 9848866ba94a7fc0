"""moderngl makes the context and the objects, and reads them back."""

import gc
import re

import moderngl
import numpy as np
import pytest

from reference import HEIGHT, SIZE, WIDTH, noise, picture
from toolkit import finish, open_device, read_buffer

context = moderngl.create_context(standalone=True, backend="egl", libgl="libGL.so.1", libegl="libEGL.so.1")
context.gc_mode = "auto"
device = open_device()

for channels, dtype, name in [(4, np.uint8, "f1"), (3, np.uint8, "f1"), (2, np.float16, "f2"), (1, np.float32, "f4")]:
    own, values = context.texture(SIZE, channels, dtype=name), noise((HEIGHT, WIDTH, channels), dtype)
    with device.register_texture(own) as texture:
        texture.write(values)
        assert own.read() == values.tobytes(), texture

for own in [context.texture3d((*SIZE, 5), 4), context.texture_array((*SIZE, 5), 4)]:
    with device.register_texture(own) as texture:
        texture.write(noise((5, HEIGHT, WIDTH, 4)))
        assert own.read() == noise((5, HEIGHT, WIDTH, 4)).tobytes(), texture

own = context.texture_cube((5, 5), 4)
with device.register_texture(own) as texture:
    texture.write(noise((6, 5, 5, 4)))
    assert b"".join(map(own.read, range(6))) == noise((6, 5, 5, 4)).tobytes()

framebuffer = context.framebuffer(context.renderbuffer(SIZE))
with device.register_texture(framebuffer.color_attachments[0]) as texture:
    framebuffer.clear(1, 0, 0.2, 0.4)
    assert (texture.read(picture()) == [255, 0, 51, 102]).all()

# These have GL names that some texture or buffer has too.
for take, thing, advice in [
    (device.register_texture, framebuffer, "color_attachments[0]"),
    (device.register_texture, context.buffer(reserve=4), "the texture's name"),
    (device.register_buffer, own, "the buffer's name"),
]:
    with pytest.raises(TypeError, match=re.escape(advice)):
        take(thing)

# Only glshare keeps these from being deleted.
with device.register_texture(context.texture(SIZE, 4, picture(1))) as texture:
    with device.register_buffer(context.buffer(picture(2))) as buffer:
        gc.collect()
        assert read_buffer(buffer) == picture(2).tobytes()
    assert texture.read(picture(0)).tobytes() == picture(1).tobytes()
finish()
