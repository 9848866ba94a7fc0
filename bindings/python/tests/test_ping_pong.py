"""`Device.ping_pong`."""

from ctypes import c_size_t, c_uint64

import glshare
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import machine
from machine import cu
from reference import SIZE, picture


def add_one(last, new):
    np.asarray(new)[:] = np.asarray(last) + 1


def test_gl_sees_every_frame_of_a_texture_in_order(host, gl):
    with host.ping_pong(SIZE, burst=3, steps_per_frame=2) as frames:
        frames.write(picture())
        for frame in range(1, 8):
            frames.advance(add_one)
            assert gl.texels(frames.gl_name, *SIZE) == (picture() + 2 * frame).tobytes()
    with pytest.raises(ValueError, match="closed"):
        frames.advance(add_one)


def test_a_burst_is_computed_in_one_hand_off_and_a_read_loses_none_of_it(cuda, gl):
    frames, steps, steps_by_frame = cuda.ping_pong(buffers=[16], burst=4), [], []

    def shift_in_the_steps_number(last, new):
        steps.append(len(steps) + 1)
        cu("cuMemcpyDtoDAsync_v2", c_uint64(new.int_ptr + 1), c_uint64(last.int_ptr), c_size_t(15), None)
        cu("cuMemsetD8Async", c_uint64(new.int_ptr), steps[-1], c_size_t(1), None)

    for frame in range(1, 10):
        frames.advance(shift_in_the_steps_number, stream=0)
        expected = bytes([*range(frame, 0, -1)]).ljust(16, b"\0")
        assert gl.contents(frames.gl_name, 16) == frames.read(np).tobytes() == expected
        steps_by_frame.append(len(steps))
    assert steps_by_frame == [4, 4, 4, 4, 8, 8, 8, 8, 12]


def test_a_frame_has_several_objects_and_others_come_along(host, gl):
    frames, increment = host.ping_pong(SIZE, buffers=[((2, 2), "float32")]), host.buffer(4)
    frames.write([picture(), np.float32([[1, 2], [3, 4]])])
    increment.write(np.float32([0.5]))

    def step(last, new, by):
        add_one(last[0], new[0])
        np.asarray(new[1])[:] = np.asarray(last[1]) + np.asarray(by)

    frames.advance(step, increment.map("r", dtype="float32"))
    texels, points = frames.read()
    assert_array_equal(texels, picture() + 1)
    assert points.tolist() == [[1.5, 2.5], [3.5, 4.5]]
    assert gl.contents(frames.gl_names[1], 16) == points.tobytes()
    assert increment.download() == np.float32(0.5).tobytes()


def test_a_step_that_fails_keeps_the_front_and_leaves_nothing_mapped(device):
    frames, other, views = device.ping_pong(SIZE), device.buffer(4), []
    frames.write(picture())
    resizes = (lambda: frames.resize((2, 2)), lambda: frames.fit((2, 2)))
    for misuse in (lambda: frames.advance(print), lambda: frames.write(picture(1)), *resizes):
        with pytest.raises(glshare.Error, match="in a step"):
            frames.advance(lambda *given, misuse=misuse: views.extend(given) or misuse(), other)
    with pytest.raises(ValueError, match="its step has"):
        _ = views[0].int_ptr
    assert_array_equal(frames.read(np), picture())
    assert other.download() == bytes(4)


def test_the_last_frame_is_read_only(host):
    with pytest.raises(ValueError, match="read-only"):
        host.ping_pong(SIZE).advance(lambda last, new: add_one(new, last))


def test_a_resize_gives_zeroed_frames_and_the_same_size_changes_nothing(host):
    frames = host.ping_pong(SIZE, "r8")
    frames.advance(add_one)
    frames.resize(SIZE)
    assert (frames.read() == 1).all()
    frames.resize((3, 2))
    frames.advance(add_one)
    assert (frames.size, frames.read().tolist()) == ((3, 2), [[1] * 3] * 2)


def test_fit_keeps_the_picture_and_the_buffers_and_ignores_a_minimised_window(device):
    frames = device.ping_pong((2, 1), "r8", buffers=[2])
    frames.write([np.uint8([[3, 9]]), np.uint8([5, 6])])
    assert [frames.fit(size) for size in [(2, 1), (0, 0), (4, 2)]] == [False, False, True]
    assert [each.tolist() for each in frames.read(np)] == [[[3, 3, 9, 9]] * 2, [5, 6]]
    assert frames.fit((1, 1), keep=False)
    assert (frames.size, [each.tolist() for each in frames.read(np)]) == ((1, 1), [[[0]], [5, 6]])
    with pytest.raises(ValueError, match="only buffers"):
        device.ping_pong(buffers=[4]).fit((2, 2))


def test_pyopencl_steps_a_buffer(opencl):
    cl, queue = pytest.importorskip("pyopencl"), machine.opencl_queue()
    frames = opencl.ping_pong(buffers=[4], burst=2)
    frames.write(np.uint8([1, 2, 3, 4]))

    def rotate(last, new):
        last, new = (cl.Buffer.from_int_ptr(view.int_ptr) for view in (last, new))
        cl.enqueue_copy(queue, new, last, byte_count=3, src_offset=1, dst_offset=0)
        cl.enqueue_copy(queue, new, last, byte_count=1, src_offset=0, dst_offset=3)

    for _ in range(3):
        frames.advance(rotate)
    assert frames.read().get().tolist() == [4, 1, 2, 3]
