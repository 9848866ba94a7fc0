"""What the examples share: their options, a moderngl context with a window or without, and drawing a texture."""

import argparse
import itertools
import sys
from collections.abc import Iterator
from types import SimpleNamespace

import glshare
import moderngl
import numpy as np

# One triangle that covers the viewport.
VERTEX = """#version 330
out vec2 at;
void main() {
    at = 2.0 * vec2(gl_VertexID & 1, gl_VertexID >> 1);
    gl_Position = vec4(2.0 * at - 1.0, 0.0, 1.0);
}"""
FRAGMENT = """#version 330
uniform sampler2D picture;
in vec2 at;
out vec4 colour;
void main() { colour = texture(picture, at); }"""


class Window:
    """A GL context, current until the end of its `with` block. It reads the command line."""

    def __init__(self, title: str, size: tuple[int, int]) -> None:
        parser = argparse.ArgumentParser(description=title)
        parser.add_argument("--frames", type=int, metavar="N", help="end after this many frames")
        parser.add_argument("--headless", action="store_true", help="use no display, and by default 100 frames")
        options = parser.parse_args()
        if options.frames is not None and options.frames < 1:
            parser.error("--frames must be 1 or more")

        self._count, self._glfw = options.frames, None
        if options.headless:
            self._count = options.frames or 100
            self._headless = glshare.Headless()
            find = self._headless.proc_address
        else:
            self._open(title, size)
            find = self._glfw.get_proc_address
        moderngl.init_context(SimpleNamespace(load_opengl_function=lambda name: find(name) or 0))
        self.gl = moderngl.get_context()
        self._triangle = self.gl.vertex_array(self.gl.program(VERTEX, FRAGMENT), [])
        self._offscreen = self.gl.simple_framebuffer(size)

    def _open(self, title: str, size: tuple[int, int]) -> None:
        import glfw

        if not glfw.init():
            sys.exit("there is no display: try --headless")
        glfw.window_hint(glfw.CONTEXT_VERSION_MAJOR, 3)
        glfw.window_hint(glfw.CONTEXT_VERSION_MINOR, 3)
        glfw.window_hint(glfw.OPENGL_PROFILE, glfw.OPENGL_CORE_PROFILE)
        self._glfw, self._window = glfw, glfw.create_window(*size, title, None, None)
        if not self._window:
            sys.exit("the display has no OpenGL 3.3: try --headless")
        glfw.make_context_current(self._window)
        glfw.swap_interval(1)

    def __enter__(self) -> "Window":
        return self

    def __exit__(self, *_: object) -> None:
        if self._glfw:
            self._glfw.terminate()

    def frames(self) -> Iterator[int]:
        """Counts from 0, until the window is closed or `--frames` is reached."""
        for frame in itertools.islice(itertools.count(), self._count):
            yield frame
            if self._glfw and self._glfw.window_should_close(self._window):
                return

    def _draw(self, texture: moderngl.Texture, target: moderngl.Framebuffer) -> None:
        target.use()
        texture.use()
        self._triangle.render(vertices=3)

    def show(self, texture: moderngl.Texture) -> None:
        if not self._glfw:
            self._draw(texture, self._offscreen)
            return
        self.gl.screen.viewport = self.gl.screen.scissor = (0, 0, *self._glfw.get_framebuffer_size(self._window))
        self._draw(texture, self.gl.screen)
        self._glfw.swap_buffers(self._window)
        self._glfw.poll_events()

    def check(self, texture: moderngl.Texture, expected: np.ndarray) -> None:
        """Draws the texture and reads it back. `expected` is (H, W, 3) from 0 to 1, with the top row first."""
        self._draw(texture, self._offscreen)
        drawn = np.frombuffer(self._offscreen.read(), np.uint8).reshape(expected.shape)[::-1]
        wrong = np.count_nonzero(~(np.abs(drawn - 255 * expected) <= 1))
        if wrong:
            sys.exit(f"GL drew {wrong} of the last frame's {drawn.size} values wrong")
        print(f"GL drew the last frame right, with values from {drawn.min()} to {drawn.max()}")
