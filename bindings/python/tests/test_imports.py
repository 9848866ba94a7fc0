"""`Device.import_frame`."""

import gc
import mmap
import os

import glshare
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from arrays import from_gpu
from reference import HEIGHT, SIZE, WIDTH, noise, picture

PITCH = 4 * WIDTH + 12


def rows_in(data):
    return np.frombuffer(data, np.uint8, HEIGHT * PITCH).reshape(HEIGHT, PITCH)[:, : 4 * WIDTH]


@pytest.mark.parametrize("api", ["host", "cuda", "opencl"])
def test_gl_follows_host_memory_at_each_refresh(named_device, gl, api):
    device, memory = named_device(f"{api}-auto"), mmap.mmap(-1, HEIGHT * PITCH)
    with device.import_frame(memory, SIZE, planes=[(0, PITCH)]) as frame:
        for seed in (1, 2):
            frame.finish()
            rows_in(memory)[:] = picture(seed).reshape(HEIGHT, -1)
            frame.refresh()
            assert gl.texels(frame.gl_names[0], *SIZE) == picture(seed).tobytes()


def test_the_cpu_maps_the_very_memory_and_the_frame_keeps_it(host):
    planes = noise((6, 4))
    frame, address, expected = host.import_frame(planes, (4, 4), "nv12"), planes.ctypes.data, planes.tobytes()
    del planes
    gc.collect()
    assert (frame.planes, len(frame.gl_names)) == (((0, 4), (16, 4)), 2)
    with frame.map() as view:
        assert np.asarray(view).tobytes() == expected
    with glshare.Host().import_frame(expected, (4, 4), "nv12") as frozen:
        with frozen.map() as view:
            assert view.int_ptr == np.frombuffer(expected, np.uint8).ctypes.data != address
        with pytest.raises((ValueError, glshare.Error), match="read-only"), frozen.map("rw"):
            pass


@pytest.mark.parametrize("modifier", [None, 0], ids=["memfd", "as a linear dma-buf"])
def test_cuda_maps_a_file_whose_descriptor_stays_the_callers(named_device, gl, modifier):
    cuda, fd = named_device("cuda-auto"), os.memfd_create("frame")
    os.write(fd, picture().tobytes())
    frame = cuda.import_frame(fd, SIZE, modifier=modifier)
    os.close(fd)
    assert gl.texels(frame.gl_names[0], *SIZE) == picture().tobytes()
    with cuda.map(frame, mode="r", stream=0) as (view,):
        assert_array_equal(from_gpu(view.int_ptr, picture()), picture())


def test_a_frame_that_is_not_what_it_says_is_refused(host):
    for arguments, options, exception, words in [
        ([picture(), (WIDTH, HEIGHT + 1)], {}, ValueError, "byte"),
        ([picture(), SIZE, "rgb"], {}, ValueError, "rgba, rgbx"),
        ([picture()[:, :5], (5, HEIGHT)], {}, ValueError, "`planes`"),
        ([picture(), SIZE], {"planes": [0, PITCH]}, TypeError, "offset, pitch"),
        (["camera", SIZE], {}, TypeError, "file descriptor"),
        ([987654, SIZE], {}, ValueError, "descriptor 987654"),
    ]:
        with pytest.raises(exception, match=words):
            host.import_frame(*arguments, **options)
