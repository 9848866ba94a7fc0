"""`with buffer.map() as view`."""

import ctypes
import gc
from ctypes import c_size_t, c_uint64

import glshare
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import machine
from arrays import from_gpu, tensor_in
from machine import cu
from reference import SIZE, noise, picture, texels_of

POINTS = noise((50, 3), np.float32)


def test_numpy_works_in_the_mapped_memory_and_gl_sees_it(host, buffer_of, gl):
    buffer = buffer_of(host, POINTS.tobytes())
    for doublings in (1, 2):
        with buffer.map(dtype=np.float32, shape=(-1, 3)) as view:
            points = np.from_dlpack(view)
            assert (points.ctypes.data, points.shape, points.dtype) == (view.int_ptr, POINTS.shape, np.float32)
            points *= 2
        assert gl.contents(buffer.gl_name, buffer.nbytes) == (POINTS * 2**doublings).tobytes()


def test_a_new_buffer_is_zeroed_and_by_default_is_gls_own_storage_on_cuda(named_device):
    buffer = named_device("cuda-auto").buffer(12)
    assert buffer.zero_copy == (machine.ROUTES != ["staged"])
    assert buffer.download() == bytes(12)


def test_numpy_works_in_a_mapped_texture(host):
    texture = host.texture(SIZE)
    with texture.map("w") as view:
        np.from_dlpack(view)[...] = picture()
    assert_array_equal(texels_of(texture), picture())


def test_a_mapping_for_reading_is_read_only(host, buffer_of):
    with buffer_of(host, POINTS.tobytes()).map("r", dtype="float32", shape=POINTS.shape) as view:
        points = np.from_dlpack(view)
        assert_array_equal(points, POINTS)
        assert not points.flags.writeable


@pytest.mark.parametrize("versioned", [False, True])
def test_the_capsule_points_at_cudas_mapped_memory(cuda, buffer_of, gl, versioned):
    buffer = buffer_of(cuda, POINTS.tobytes())
    with buffer.map(dtype="float32", shape=(-1, 3), stream=0) as view:
        capsule = view.__dlpack__(max_version=(1, 0) if versioned else None)
        tensor = tensor_in(capsule, versioned)
        assert (tensor.data, tensor.ndim, tensor.strides[:2]) == (view.int_ptr, 2, [3, 1])
        assert (tensor.device_type, tensor.device_id) == view.__dlpack_device__() == (2, cuda.index)
        assert_array_equal(from_gpu(tensor.data, POINTS), POINTS)
        cu("cuMemsetD8Async", c_uint64(tensor.data), 7, c_size_t(12), None)
    assert gl.contents(buffer.gl_name, buffer.nbytes) == bytes([7] * 12) + POINTS[1:].tobytes()


def test_the_array_interface_is_writable_and_keeps_the_memory(host, gl):
    buffer = host.buffer(16)
    name = buffer.gl_name
    with buffer.map(dtype="int16", shape=(2, 2), offset=4) as view:
        assert not hasattr(view, "__cuda_array_interface__")
        part = np.asarray(view)
        part[:] = [[1, 2], [3, 4]]
    assert np.frombuffer(buffer.download(), np.int16).tolist() == [0, 0, 1, 2, 3, 4, 0, 0]
    with buffer.map("r") as view:
        assert not np.asarray(view).flags.writeable
    buffer.close()
    del view
    assert gl.has("Buffer", name)
    del part
    assert not gl.has("Buffer", name)


def test_overwriting_a_part_keeps_the_rest_on_cuda(cuda, buffer_of):
    buffer = buffer_of(cuda, bytes(range(16)))
    with buffer.map("w", dtype="uint16", shape=2, offset=4, stream=0) as view:
        interface = view.__cuda_array_interface__
        assert not hasattr(view, "__array_interface__")
        assert (interface["shape"], interface["typestr"], interface["data"]) == ((2,), "<u2", (view.int_ptr, False))
        cu("cuMemsetD8Async", c_uint64(view.int_ptr), 99, c_size_t(4), None)
    assert list(buffer.download()) == [0, 1, 2, 3, 99, 99, 99, 99, *range(8, 16)]


def test_dlpack_copies_when_it_is_asked_to(host):
    buffer = host.buffer(4)
    with buffer.map("r") as view:
        capsule = view.__dlpack__(max_version=(1, 0), copy=True)
        assert tensor_in(capsule, versioned=True).data != view.int_ptr
    buffer.upload(bytes([9] * 4))
    assert ctypes.string_at(tensor_in(capsule, versioned=True).data, 4) == bytes(4)


def test_dlpack_copies_on_the_gpu_and_to_the_cpu(cuda, buffer_of):
    buffer = buffer_of(cuda, POINTS.tobytes())
    with buffer.map(dtype="float32", shape=(-1, 3), offset=12, stream=0) as view:
        on_gpu, on_cpu = view.__dlpack__(copy=True), view.__dlpack__(dl_device=(1, 0))
        with pytest.raises(BufferError, match="only by a copy"):
            view.__dlpack__(dl_device=(1, 0), copy=False)
        cu("cuMemsetD8Async", c_uint64(view.int_ptr), 7, c_size_t(24), None)
    assert buffer.download()[12:36] == bytes([7] * 24)
    assert_array_equal(from_gpu(tensor_in(on_gpu).data, POINTS[1:]), POINTS[1:])
    assert tensor_in(on_cpu).device_type == 1
    assert ctypes.string_at(tensor_in(on_cpu).data, POINTS[1:].nbytes) == POINTS[1:].tobytes()


def test_a_texture_on_cuda_is_no_tensor(cuda):
    with cuda.texture(SIZE).map() as view, pytest.raises(BufferError, match="`write`, `read` or `surface`"):
        view.__dlpack__()


def test_a_view_ends_with_its_block_even_one_that_raises(host):
    buffer = host.buffer(4)
    with pytest.raises(ZeroDivisionError), buffer.map() as view:
        np.from_dlpack(view)[:] = 9
        raise ZeroDivisionError
    for use in (lambda: np.from_dlpack(view), lambda: view.int_ptr):
        with pytest.raises(ValueError, match="block has ended"):
            use()
    assert buffer.download() == bytes([9] * 4)


def test_a_mapped_buffer_is_refused_to_gl_and_to_another_mapping(host):
    buffer = host.buffer(4)
    with buffer.map() as view:
        for use in (buffer.download, buffer.map().__enter__):
            with pytest.raises(glshare.Error) as raised:
                use()
            assert raised.value.kind == "StillMapped"
        np.from_dlpack(view)[:] = 9
    assert buffer.download() == bytes([9] * 4)


@pytest.mark.parametrize(
    ("options", "exception", "words"),
    [
        ({"shape": (5, 5)}, ValueError, "24 bytes"),
        ({"shape": (-1, 5)}, ValueError, "24 bytes"),
        ({"shape": (-1, -1)}, ValueError, "24 bytes"),
        ({"shape": (-4, -6)}, ValueError, "24 bytes"),
        ({"dtype": "complex128"}, ValueError, "24 bytes"),
        ({"dtype": "text"}, TypeError, "float32.*text"),
        ({"offset": 20, "shape": 5}, ValueError, "4 bytes from byte 20"),
        ({"offset": 2, "dtype": "int32"}, ValueError, "not aligned"),
        ({"mode": "a"}, ValueError, "r, rw, w"),
    ],
)
def test_a_view_that_does_not_fit_is_refused(host, options, exception, words):
    with pytest.raises(exception, match=words), host.buffer(24).map(**options):
        pass


def test_the_last_tensor_takes_the_buffer_with_it(host, gl):
    buffer = host.buffer(4)
    name = buffer.gl_name
    with buffer.map() as view:
        tensor, unused = np.from_dlpack(view), view.__dlpack__()
    buffer.close()
    del tensor
    gc.collect()
    assert gl.has("Buffer", name)
    del unused
    assert not gl.has("Buffer", name)


def test_an_array_that_escapes_outlives_everything(host, run):
    assert run("escape", "numpy", "host-staged").count("survived") == 2


def test_a_cuda_tensor_that_escapes_outlives_everything(named_device, run, capsys):
    names = [f"cuda-{route}" for route in ["auto", *machine.ROUTES]]
    named_device(names[0])

    consumers = "capsule,torch,cupy" if machine.GPU_IS_REQUIRED else "capsule"
    said = run("escape", consumers, *names)
    with capsys.disabled():
        print("" if machine.on_test_driver() else f"\n{said}", end="")
    assert said.count("survived") + said.count("is refused") == 2 * len(names)
    assert said.count("survived") >= 2 * len(names) - 2
