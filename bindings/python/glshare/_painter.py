"""Draws a picture, or a batch as a grid, in the viewer's window. It calls GL 3.3 through ctypes."""

import ctypes
from ctypes import byref, c_char_p, c_float, c_int, c_uint
from typing import Any

from . import _glshare
from ._pictures import Pictures

_TEXTURE_2D, _TEXTURE_2D_ARRAY, _MAG_FILTER, _NEAREST = 0x0DE1, 0x8C1A, 0x2800, 0x2600
_VERTEX_SHADER, _FRAGMENT_SHADER, _LINK_STATUS = 0x8B31, 0x8B30, 0x8B82
_COLOR_BUFFER_BIT, _TRIANGLE_STRIP = 0x4000, 5
_BACKGROUND = 0.125

# Each instance is one picture's rectangle. Positions are in the grid's pixels, from its top left corner.
_VERTEX = """
uniform vec2 size, window;
uniform vec3 placement;
uniform int columns, gap;
out vec2 pixel;
flat out int layer;
void main() {
    layer = gl_InstanceID;
    pixel = size * vec2(gl_VertexID & 1, gl_VertexID >> 1);
    vec2 corner = (size + float(gap)) * vec2(layer % columns, layer / columns);
    vec2 at = (corner + pixel - placement.xy) / placement.z / window;
    gl_Position = vec4(2.0 * at.x - 1.0, 1.0 - 2.0 * at.y, 0.0, 1.0);
}"""

_FRAGMENT = """
uniform vec2 size;
in vec2 pixel;
flat in int layer;
out vec4 colour;
#if LAYERED
uniform sampler2DArray pictures;
#define PLACE(at) vec3(at, layer)
#else
uniform sampler2D pictures;
#define PLACE(at) at
#endif
// Five stops of the viridis colour map, from dark violet through teal to yellow.
vec3 colour_map(float value) {
    vec4 parts = clamp(4.0 * value - vec4(0, 1, 2, 3), 0.0, 1.0);
    vec3 mixed = mix(mix(vec3(68, 1, 84), vec3(59, 82, 139), parts.x), vec3(33, 145, 140), parts.y);
    return mix(mix(mixed, vec3(94, 201, 98), parts.z), vec3(253, 231, 37), parts.w) / 255.0;
}
void main() {
    // The texture may be larger than the picture, and the filter must not reach beyond that.
    vec2 room = vec2(textureSize(pictures, 0).xy), at = clamp(pixel, vec2(0.5), size - 0.5) / room;
    vec3 texel = textureGrad(pictures, PLACE(at), dFdx(pixel) / room, dFdy(pixel) / room).rgb;
    colour = vec4(MAPPED != 0 ? colour_map(texel.r) : texel, 1.0);
}"""


class _Gl:
    """`gl.Clear(...)` is glClear. A plain integer is passed as a C int."""

    def __init__(self, window: _glshare.Window) -> None:
        self._window = window

    def __getattr__(self, name: str) -> Any:
        function: Any = ctypes.CFUNCTYPE(c_int)(self._window.proc_address(f"gl{name}"))
        function.argtypes = None
        setattr(self, name, function)
        return function


class Painter:
    def __init__(self, window: _glshare.Window) -> None:
        self._gl = gl = _Gl(window)
        self._programs = {(layered, mapped): self._link(layered, mapped) for layered in (0, 1) for mapped in (0, 1)}
        gl.GenVertexArrays(1, byref(vertex_array := c_uint()))
        gl.BindVertexArray(vertex_array)
        gl.ClearColor(*[c_float(_BACKGROUND)] * 3, c_float(1))

    def _link(self, layered: int, mapped: int) -> int:
        gl, program = self._gl, int(self._gl.CreateProgram())
        for stage, source in ((_VERTEX_SHADER, _VERTEX), (_FRAGMENT_SHADER, _FRAGMENT)):
            text = f"#version 330\n#define LAYERED {layered}\n#define MAPPED {mapped}\n{source}"
            shader = gl.CreateShader(stage)
            gl.ShaderSource(shader, 1, byref(c_char_p(text.encode())), None)
            gl.CompileShader(shader)
            gl.AttachShader(program, shader)
        gl.LinkProgram(program)
        gl.GetProgramiv(program, _LINK_STATUS, byref(linked := c_int()))
        if not linked.value:
            gl.GetProgramInfoLog(program, 512, None, log := ctypes.create_string_buffer(512))
            raise _glshare.error("Driver", f"GL does not compile the window's shaders: {log.value.decode()}")
        return program

    def clear(self, window: tuple[int, int]) -> None:
        self._gl.Viewport(0, 0, *window)
        self._gl.Clear(_COLOR_BUFFER_BIT)

    def draw(self, texture: int, pictures: Pictures, window: tuple[int, int], placement: tuple[float, ...]) -> None:
        gl, layered = self._gl, pictures.number > 1
        program, target = self._programs[layered, pictures.channels == 1], (_TEXTURE_2D, _TEXTURE_2D_ARRAY)[layered]
        gl.UseProgram(program)
        gl.BindTexture(target, texture)
        # When the view is zoomed in, each of the array's pixels is a sharp square.
        gl.TexParameteri(target, _MAG_FILTER, _NEAREST)
        gl.Uniform2f(gl.GetUniformLocation(program, b"size"), c_float(pictures.width), c_float(pictures.height))
        gl.Uniform2f(gl.GetUniformLocation(program, b"window"), *map(c_float, window))
        gl.Uniform3f(gl.GetUniformLocation(program, b"placement"), *map(c_float, placement))
        gl.Uniform1i(gl.GetUniformLocation(program, b"columns"), pictures.grid()[0])
        gl.Uniform1i(gl.GetUniformLocation(program, b"gap"), pictures.gap())
        gl.DrawArraysInstanced(_TRIANGLE_STRIP, 0, 4, pictures.number)
