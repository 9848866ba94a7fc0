"""`Buffer.write`, `Buffer.read`, and resizing buffers and textures."""

from ctypes import byref, c_size_t, c_uint

import glshare
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from arrays import twin
from reference import SIZE, noise, picture, texels_of

POINTS = noise((50, 3), np.float32)


def test_bytes_go_to_and_from_an_offset_and_the_rest_is_kept(pair, gl):
    buffer, out = pair.device.buffer(700), twin(pair.kind, np.zeros((10, 3), np.float32))
    buffer.upload(bytes([7] * 700))
    buffer.write(twin(pair.kind, POINTS).array, 12)
    assert gl.contents(buffer.gl_name, 700) == bytes([7] * 12) + POINTS.tobytes() + bytes([7] * 88)
    assert buffer.read(out.array, offset=36) is out.array
    assert_array_equal(out.fetch(), POINTS[2:12])
    buffer.upload(twin(pair.kind, noise((700,))).array)
    assert buffer.download() == noise((700,)).tobytes()


def test_a_read_makes_its_own_array(device):
    buffer = device.buffer(POINTS.nbytes)
    buffer.write(POINTS)
    assert_array_equal(buffer.read(np, 12, dtype="float32", shape=(-1, 3)), POINTS[1:], strict=True)
    assert buffer.read(np).tobytes() == POINTS.tobytes()


def test_any_host_array_is_written_in_the_order_of_its_indices(host):
    buffer, records = host.buffer(600), np.array([(1.5, 7)] * 3, [("x", "f4"), ("colour", "u1")])
    for array in (POINTS.T, POINTS[::-2], memoryview(POINTS[:, 1]), records, np.zeros((0, 3)), b"abc"):
        buffer.write(array)
        expected = memoryview(array).tobytes()
        assert buffer.download()[: len(expected)] == expected


def test_what_does_not_fit_is_refused_and_changes_nothing(host):
    buffer = host.buffer(600)
    for call, words in [
        (lambda: buffer.write(POINTS, 1), "600 bytes do not fit at byte 1"),
        (lambda: buffer.write(POINTS, -1), "offset"),
        (lambda: buffer.read(np.empty(601, np.uint8)), "601 bytes"),
        (lambda: buffer.read(POINTS.copy().T), "contiguous"),
        (lambda: buffer.read(POINTS.copy(), dtype="int32"), "dtype of its own"),
        (lambda: buffer.read(b"abc"), "read-only"),
        (lambda: buffer.resize(0), "at least one"),
    ]:
        with pytest.raises(ValueError, match=words):
            call()
    assert buffer.download() == bytes(600)


def test_a_resize_keeps_what_fits(device, buffer_of):
    buffer = buffer_of(device, bytes(range(8)))
    buffer.resize(12)
    assert (buffer.nbytes, buffer.download()) == (12, bytes(range(8)) + bytes(4))
    buffer.resize(5)
    assert buffer.read(np).tolist() == [0, 1, 2, 3, 4]


def test_a_growing_point_cloud_is_one_call_and_the_apps_buffer_keeps_its_name(device, gl):
    name, sizes = gl.new_buffer(bytes(12)), set()
    with device.register_buffer(name) as buffer:
        for start in range(0, 50, 5):
            buffer.write(POINTS[start : start + 5], 12 * start, grow=True)
            sizes.add(buffer.nbytes)
        assert (buffer.gl_name, gl.contents(name, POINTS.nbytes)) == (name, POINTS.tobytes())
    gl.delete("Buffer", name)
    assert sorted(sizes) == [60, 120, 240, 480, 960]


def test_a_resize_never_takes_memory_from_under_a_tensor(host, gl):
    name = gl.new_buffer(bytes([5] * 8))
    made, own = host.buffer(8), host.register_buffer(name)
    with host.map(made, own) as views:
        in_made, in_own = map(np.from_dlpack, views)
        with pytest.raises(glshare.Error, match="mapped"):
            made.resize(16)
    made.resize(16)
    assert in_made.tolist() == [0] * 8
    with pytest.raises(ValueError, match="`del` it"):
        own.resize(16)
    del in_own
    own.resize(16)
    assert own.download() == bytes([5] * 8 + [0] * 8)
    own.close()
    gl.delete("Buffer", name)


def test_a_buffer_with_immutable_storage_stays_as_it_is(host, gl):
    gl("glCreateBuffers", 1, byref(name := c_uint()))
    gl("glNamedBufferStorage", name, c_size_t(4), b"abcd", 0)
    with host.register_buffer(name) as buffer:
        with pytest.raises(ValueError, match="glBufferData"):
            buffer.resize(8)
        assert buffer.read().tobytes() == b"abcd"
    gl.delete("Buffer", name.value)


def test_a_texture_is_resized_unless_it_is_the_apps(device_with_mipmaps):
    device = device_with_mipmaps
    texture = device.texture(SIZE, mipmaps=True)
    texture.resize((32, 8))
    texture.write(picture(1, (32, 8)), mipmaps=True)
    assert_array_equal(texels_of(texture), picture(1, (32, 8)))
    with pytest.raises(ValueError, match="register it again"):
        glshare.Host().register_texture(texture).resize(SIZE)
