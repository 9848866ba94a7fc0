"""Depth buffers are read as floats, whatever the app has bound."""

from ctypes import byref, c_char_p, c_float, c_int, c_uint

import numpy as np
import pytest

from reference import HEIGHT, SIZE, WIDTH

FORMATS = {"16": 0x81A5, "24": 0x81A6, "32f": 0x8CAC, "24s8": 0x88F0, "32fs8": 0x8CAD}
FRAMEBUFFER, RENDERBUFFER, DEPTH_ATTACHMENT, DEPTH, SCISSOR_TEST = 0x8D40, 0x8D41, 0x8D00, 0x1801, 0x0C11
COMPUTE_SHADER, TEXTURE0, READ_ONLY, COMPARE_MODE, COMPARE_REF_TO_TEXTURE = 0x91B9, 0x84C0, 0x88B8, 0x884C, 0x884E
CURRENT_PROGRAM, ACTIVE_TEXTURE, TEXTURE_BINDING_2D = 0x8B8D, 0x84E0, 0x8069
SAMPLER_BINDING, IMAGE_BINDING_NAME = 0x8919, 0x8F3A


@pytest.fixture
def depth_buffer(gl):
    """Makes a renderbuffer. Gives its name, and a function that fills its rows and returns the values."""
    renderbuffer, framebuffer = c_uint(), c_uint()

    def fill(first):
        rows = np.float32(first + np.arange(HEIGHT) / 16)
        gl("glEnable", SCISSOR_TEST)
        for row, value in enumerate(rows):
            gl("glScissor", 0, row, WIDTH, 1)
            gl("glClearNamedFramebufferfv", framebuffer, DEPTH, 0, byref(c_float(value)))
        gl("glDisable", SCISSOR_TEST)
        return rows[:, None].repeat(WIDTH, 1)

    def make(internal_format, samples=0):
        gl("glCreateRenderbuffers", 1, byref(renderbuffer))
        gl("glNamedRenderbufferStorageMultisample", renderbuffer, samples, internal_format, *SIZE)
        gl("glCreateFramebuffers", 1, byref(framebuffer))
        gl("glNamedFramebufferRenderbuffer", framebuffer, DEPTH_ATTACHMENT, RENDERBUFFER, renderbuffer)
        return renderbuffer, fill

    yield make
    gl.delete("Framebuffer", framebuffer.value)
    gl.delete("Renderbuffer", renderbuffer.value)


@pytest.mark.parametrize(("bits", "samples"), [*((bits, 0) for bits in FORMATS), ("24s8", 4)])
def test_every_kind_of_depth_is_read_afresh(device, depth_buffer, bits, samples):
    name, fill = depth_buffer(FORMATS[bits], samples)
    with device.register_texture(name, "renderbuffer") as depth:
        for first in (0.125, 0.375):
            expected = fill(first)
            np.testing.assert_allclose(
                depth.read(np), expected, rtol=0, atol=0 if "f" in bits else 2.0 ** (1 - int(bits[:2]))
            )


@pytest.mark.parametrize("is_deleted", [False, True])
def test_the_apps_program_and_bindings_are_left_as_they_were(host, gl, depth_buffer, is_deleted):
    name, fill = depth_buffer(FORMATS["32f"])
    source = c_char_p(b"#version 430\nlayout(local_size_x = 1) in;\nvoid main() {}")
    program, texture = gl("glCreateShaderProgramv", COMPUTE_SHADER, 1, byref(source)), gl.new_texture(2, 2)
    gl("glCreateSamplers", 1, byref(sampler := c_uint()))
    gl("glSamplerParameteri", sampler, COMPARE_MODE, COMPARE_REF_TO_TEXTURE)
    gl("glUseProgram", program)
    gl("glBindTextureUnit", 0, texture)
    gl("glBindSampler", 0, sampler)
    gl("glBindImageTexture", 0, texture, 0, 0, 0, READ_ONLY, gl.RGBA8)
    gl("glActiveTexture", TEXTURE0 + 3)
    if is_deleted:
        gl("glDeleteProgram", program)

    def state(parameter, *index):
        gl("glGetIntegeri_v" if index else "glGetIntegerv", parameter, *index, byref(value := c_int()))
        return value.value

    with host.register_texture(name, "renderbuffer") as depth:
        expected = fill(0.25)
        np.testing.assert_array_equal(depth.read(np), expected)
    assert (state(CURRENT_PROGRAM), state(ACTIVE_TEXTURE), state(IMAGE_BINDING_NAME, 0)) == (
        program,
        TEXTURE0 + 3,
        texture,
    )
    gl("glActiveTexture", TEXTURE0)
    assert (state(TEXTURE_BINDING_2D), state(SAMPLER_BINDING), gl("glGetError")) == (texture, sampler.value, 0)
    if not is_deleted:
        gl("glDeleteProgram", program)
    gl("glUseProgram", 0)
    gl.delete("Sampler", sampler.value)
    gl.delete("Texture", texture)
