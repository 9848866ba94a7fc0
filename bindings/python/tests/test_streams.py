"""Ordering on CUDA streams, with no array library. The test driver runs queued work only when it is waited for."""

from ctypes import byref, c_void_p
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import machine
from arrays import DlpackOnly, GpuMemory, InterfaceOnly, tensor_in
from machine import cu
from reference import SIZE, picture, texels_of

NON_BLOCKING = 1


@pytest.fixture
def stream(cuda):
    handle = c_void_p()
    cu("cuStreamCreate", byref(handle), NON_BLOCKING)
    yield handle
    cu("cuStreamSynchronize", handle)
    cu("cuStreamDestroy_v2", handle)


def test_the_array_interfaces_stream_is_followed(cuda, stream):
    texture, stale, fresh = cuda.texture(SIZE), picture(0), GpuMemory(picture(1))
    memory = GpuMemory(stale)
    array = InterfaceOnly(stale, memory, stream=stream.value)
    fresh.queue_copy_to(memory.address, stream)
    texture.write(array)
    assert_array_equal(texels_of(texture), picture(1))

    texture.upload(picture(2))
    fresh.queue_copy_to(memory.address, stream)
    texture.read(array)
    cu("cuStreamSynchronize", stream)
    assert_array_equal(memory.fetch(), picture(2))


def test_the_array_interfaces_stream_is_waited_for_if_the_copy_is_on_another(cuda, stream, gl):
    texture, (sender, receiver), stale = cuda.texture(SIZE), cuda.ring_to_gl(SIZE, stream=0), picture(0)
    array = InterfaceOnly(stale, GpuMemory(stale), stream=stream.value)
    first, second = GpuMemory(picture(1)), GpuMemory(picture(2))
    first.queue_copy_to(array.memory.address, stream)
    texture.write(array, stream=0)
    second.queue_copy_to(array.memory.address, stream)
    sender.write(array)
    assert receiver.advance(20)
    assert (texture.download(), gl.texels(receiver.gl_name, *SIZE)) == (picture(1).tobytes(), picture(2).tobytes())


def test_managed_memory_is_taken_whichever_gpu_dlpack_names(cuda):
    # The memory is an ordinary allocation, and only its description says that it is managed.
    texture, values = cuda.texture(SIZE), picture(1)
    texture.write(DlpackOnly(values, GpuMemory(values), device=(13, cuda.index + 1)))
    assert_array_equal(texels_of(texture), values)


def test_writing_host_memory_does_not_wait_for_the_default_stream(cuda):
    if not machine.on_test_driver():
        pytest.skip("only the test driver leaves work undone until it is waited for")
    texture, fresh, other = cuda.texture(SIZE), GpuMemory(picture(1)), GpuMemory(picture(0))
    texture.write(picture(0))
    fresh.queue_copy_to(other.address, None)
    waits = [machine.calls(name) for name in ("cuCtxSynchronize", "cuMemFree")]
    texture.write(picture(2))
    assert [machine.calls(name) for name in ("cuCtxSynchronize", "cuMemFree")] == waits
    assert machine.stream_is_busy(None)
    assert_array_equal(texels_of(texture), picture(2))
    cu("cuCtxSynchronize")


def test_a_dlpack_producer_is_told_the_stream_however_it_is_named(cuda, stream):
    texture, stale, number = cuda.texture(SIZE), picture(0), stream.value
    names = [number, SimpleNamespace(cuda_stream=number), SimpleNamespace(ptr=number)]
    for seed, name in enumerate([*names, SimpleNamespace(__cuda_stream__=lambda: (0, number))], 1):
        array, fresh = DlpackOnly(stale, GpuMemory(stale)), GpuMemory(picture(seed))
        fresh.queue_copy_to(array.memory.address, stream)
        texture.write(array, stream=name)
        assert array.streams == [number]
        assert_array_equal(texels_of(texture), picture(seed))


def test_an_unknown_librarys_array_may_be_overwritten_as_soon_as_write_returns(cuda, stream):
    texture, values, junk = cuda.texture(SIZE), picture(1), GpuMemory(picture(2))
    array = DlpackOnly(values, GpuMemory(values))
    texture.write(array)
    junk.queue_copy_to(array.memory.address, stream)
    cu("cuStreamSynchronize", stream)
    assert array.streams == [1]
    assert_array_equal(texels_of(texture), values)


@pytest.mark.parametrize("mapped_on_it", [True, False])
def test_gl_sees_what_a_consumer_queued_on_its_own_stream(cuda, stream, buffer_of, mapped_on_it):
    buffer, fresh = buffer_of(cuda, picture(0).tobytes()), GpuMemory(picture(1))
    with buffer.map(stream=stream.value if mapped_on_it else 0) as view:
        capsule = view.__dlpack__(stream=stream.value)
        fresh.queue_copy_to(tensor_in(capsule).data, stream)
    assert_array_equal(np.frombuffer(buffer.download(), np.uint8), picture(1).ravel())
