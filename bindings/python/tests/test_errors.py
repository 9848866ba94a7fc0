"""A mistake is an exception that says what was expected, and it changes nothing."""

import logging
import re
from types import SimpleNamespace

import glshare
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from arrays import DlpackOnly, GpuMemory, InterfaceOnly, twin
from failures import kind_of_error
from reference import HEIGHT, SIZE, WIDTH, noise, picture, texels_of

SHAPES = f"({HEIGHT}, {WIDTH}) or ({HEIGHT}, {WIDTH}, C) or (C, {HEIGHT}, {WIDTH}) with C from 1 to 4"
TYPES = "bfloat16, float32, float64, bool"


def assert_refused(device, array, exception, words, *, methods=("write", "read"), **options):
    texture = device.texture(SIZE)
    texture.upload(picture(1))
    for method in methods:
        with pytest.raises(exception, match=".*".join(map(re.escape, words))):
            getattr(texture, method)(array, **options)
    assert_array_equal(texels_of(texture), picture(1))
    texture.write(picture(2))
    assert_array_equal(texels_of(texture), picture(2))


def test_a_wrong_shape_or_type_is_named_beside_the_right_ones(pair):
    for values, exception, words in [
        (noise((WIDTH, HEIGHT, 4)), ValueError, [SHAPES, f"not ({WIDTH}, {HEIGHT}, 4)"]),
        (noise((HEIGHT, WIDTH, 4), np.complex64), TypeError, [TYPES, "complex64"]),
    ]:
        wrong = twin(pair.kind, values)
        assert_refused(pair.device, wrong.array, exception, words)
        assert_array_equal(wrong.fetch(), values)


@pytest.mark.parametrize("shape", [(), (0,), (HEIGHT, WIDTH, 0), (HEIGHT, WIDTH, 5), (2, 3, HEIGHT, WIDTH)], ids=str)
def test_a_shape_that_fits_no_layout_is_refused(host, shape):
    assert_refused(host, np.zeros(shape, np.uint8), ValueError, [SHAPES, str(shape)])


@pytest.mark.parametrize("dtype", ["complex64", ">f4", "<M8[s]", "<U1", "|O"])
def test_a_type_that_would_be_misread_is_refused(host, dtype):
    assert_refused(host, np.zeros((HEIGHT, WIDTH), dtype), TypeError, [TYPES, dtype])


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64", "uint64"])
def test_wide_integers_need_a_range_to_meet_a_normalised_format(host, dtype):
    values = picture().astype(dtype)
    assert_refused(host, values, TypeError, [dtype, "rgba8", "value_range=(0, 255)"])
    texture = host.texture(SIZE)
    texture.write(values, value_range=(0, 255))
    assert_array_equal(texels_of(texture), picture())


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"layout": "chw"}, [f"(C, {HEIGHT}, {WIDTH})"]),
        ({"layout": "whc"}, ["whc", "hwc", "chw"]),
        ({"order": "grb"}, ["grb", "rgb", "bgr"]),
        ({"value_range": (1, 1)}, ["two different"]),
        ({"value_range": (0, float("nan"))}, ["finite"]),
    ],
)
def test_a_wrong_option_is_refused(device, options, words):
    assert_refused(device, picture(), ValueError, words, **options)


def test_what_is_no_array_is_told_the_protocols(host):
    assert_refused(host, [[0]], TypeError, ["DLPack", "__cuda_array_interface__", "buffer protocol", "list"])


def test_a_shape_that_fits_both_layouts_needs_to_be_told(host):
    with pytest.raises(ValueError, match='layout="hwc" or layout="chw"'):
        host.texture((3, 3)).write(noise((3, 3, 3)))


def test_an_out_that_cannot_take_the_values_is_refused(device):
    frozen = picture()
    frozen.flags.writeable = False
    for out in [frozen, DlpackOnly(frozen)]:
        assert_refused(device, out, ValueError, ["read-only"], methods=["read"])
    overlapping = np.lib.stride_tricks.as_strided(picture(), strides=(0, 4, 1))
    assert_refused(device, overlapping, ValueError, ["overlap"], methods=["read"])


def test_items_that_are_not_aligned_are_refused(host):
    memory = np.zeros(8 * HEIGHT * WIDTH, np.uint8)
    assert_refused(host, np.ndarray((HEIGHT, WIDTH), np.float32, memory, 1), ValueError, ["aligned"])
    assert_refused(host, np.ndarray((HEIGHT, WIDTH), np.float32, memory, 0, (6 * WIDTH, 6)), ValueError, ["strides"])


def test_the_host_refuses_another_devices_array(host):
    assert_refused(host, DlpackOnly(picture(), device=(2, 0)), ValueError, ["CUDA", "glshare.Cuda"])
    assert_refused(host, DlpackOnly(picture(), device=(10, 0)), TypeError, ["device type 10"])


def test_cuda_refuses_memory_that_it_cannot_use(cuda):
    values = picture()
    memory = GpuMemory(values)
    assert_refused(cuda, DlpackOnly(values, memory, device=(2, 1)), ValueError, ["GPU 1", "GPU 0"])
    assert_refused(cuda, InterfaceOnly(values, memory, mask=values), TypeError, ["masked"])
    assert_refused(cuda, InterfaceOnly(values, memory, data=(0, False)), ValueError, ["null"])
    frozen = InterfaceOnly(values, memory, data=(memory.address, True))
    assert_refused(cuda, frozen, ValueError, ["read-only"], methods=["read"])
    assert_refused(cuda, values, TypeError, ["CUDA stream", "str"], stream="default")
    assert_refused(cuda, values, ValueError, ["7 is no CUDA stream"], stream=7)


def test_what_cannot_be_made_is_explained(host):
    for make, exception, words in [
        (lambda: host.texture(SIZE, "rgba9"), ValueError, "rgba9.*rgba8"),
        (lambda: host.texture((4, -1)), ValueError, "-1"),
        (lambda: host.texture((4, 0)), ValueError, "4x0"),
        (lambda: host.texture(SIZE, target="3d"), ValueError, "3 numbers"),
        (lambda: host.buffer(-1), ValueError, "-1"),
        (lambda: host.register_texture("sky"), TypeError, "GL name.*str"),
        (lambda: host.register_texture(987654), glshare.Error, "987654"),
        (lambda: host.register_buffer(987654), glshare.Error, "987654"),
        (lambda: host.ring_to_gl(SIZE, depth=1), ValueError, "2"),
        (lambda: host.ring_to_gl(SIZE, depth=2**70), ValueError, "depth.*out of range"),
        (lambda: host.ring_to_gl(), ValueError, "`size` or `buffers`"),
        (lambda: host.ring_to_gl([SIZE] * 3, ["r8", "r8"]), ValueError, "3 sizes for 2 formats"),
        (lambda: host.ping_pong(buffers=64), TypeError, "list of buffers"),
        (lambda: host.ping_pong(SIZE, burst=0), ValueError, "1 to 256"),
        (lambda: host.buffer(2**70), ValueError, "out of range"),
        (lambda: host.buffer(1.5), TypeError, "whole number"),
        (lambda: host.map(7), TypeError, "Buffer or Texture.*int"),
        (lambda: host.write({7: picture()}), TypeError, "register it first"),
        (lambda: glshare.Cuda("cpu"), ValueError, "glshare.Host"),
        (lambda: glshare.Cuda(1.5), TypeError, "GPU's number"),
        (lambda: glshare.Host(route="fast"), ValueError, "fast.*zero_copy"),
        (lambda: glshare.OpenCl(1234), TypeError, "CommandQueue.*int"),
    ]:
        with pytest.raises(exception, match=words):
            make()


def test_another_librarys_refusal_is_reworded(host):
    class Deleted(DlpackOnly):
        def __dlpack__(self, **_):
            raise KeyError("it has been deleted")

    assert_refused(host, Deleted(picture()), ValueError, ["Deleted does not lend", "has been deleted", "pass an"])


def test_only_what_is_known_to_hold_a_textures_name_is_taken_for_one(host):
    texture, buffer = host.texture(SIZE), host.buffer(4)
    _sender, receiver = host.ring_to_gl(SIZE)
    for thing in (SimpleNamespace(glo=texture.gl_name), SimpleNamespace(id=texture.gl_name), buffer, True):
        for take in (host.register_texture, receiver.copy_to):
            with pytest.raises(TypeError, match="pass the texture's name as a number"):
                take(thing)
    with pytest.raises(TypeError, match="pass the buffer's name as a number"):
        host.register_buffer(texture)


def test_a_closed_or_deleted_texture_is_an_error(device, gl):
    name = gl.new_texture(*SIZE)
    texture = device.register_texture(name)
    gl.delete("Texture", name)
    assert kind_of_error(texture.write, picture()) == "ObjectChanged"
    texture.close()
    with pytest.raises(ValueError, match="closed"):
        texture.write(picture())


def test_another_context_is_refused_until_the_right_one_is_back(host, context):
    texture, other = host.texture(SIZE), glshare.Headless()
    assert kind_of_error(texture.write, picture()) == "WrongContext"
    context.make_current()
    del other
    texture.write(picture())
    assert_array_equal(texels_of(texture), picture())


def test_warnings_go_to_the_logger_and_are_not_printed(host, gl, caplog, capfd):
    name = gl.new_incomplete_texture(*SIZE)
    with caplog.at_level(logging.WARNING, "glshare"), host.register_texture(name):
        ((logger, level, message),) = caplog.record_tuples
    gl.delete("Texture", name)
    assert (logger, level) == ("glshare", logging.WARNING)
    assert f"{name} is incomplete" in message
    assert capfd.readouterr() == ("", "")
